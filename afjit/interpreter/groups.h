/* A group is the pieces of one shape in a step. Its kernel does them all in one pass. */
#pragma once
#include "plan/steps.h"

/* A kernel's scratch memory is a header, and then its registers. `kernels/sweeps.py` has the same numbers. */
enum { KERNEL_HEADER = 64, KERNEL_REGISTER = 9280, MOST_BUFFERS = 200 };
enum { NO_KERNEL, UNTRIED, FASTER, NO_FASTER, OTHER_BITS };

/* Where a value is for the elements from `start`: `offset + start * advance` bytes into one of the
   kernel's buffers. Its elements are `step` bytes apart. */
typedef struct {
    npy_intp buffer, offset, advance, step;
} Location;

typedef void (*KernelFunction)(npy_intp *arguments);

/* Compiled code, or with no `function` an instruction that is left to the interpreter's loop. */
typedef struct {
    KernelFunction function;
    int piece, number;
    Location operands[4];
} Stage;

/* The register in which the last stage saves what a store overwrites. */
typedef struct {
    int piece, store;
    npy_intp offset;
} Save;

typedef struct {
    int state, stage_count, save_count, registers;
    /* Its last stage has no operation that can fail, so it saves nothing and is never undone. */
    int ends_safely;
    /* A range must start and end at a multiple of this. */
    npy_intp unit;
    Location reduced;
    Stage *stages;
    Save *saves;
    /* The share of the interpreter's time that it was last measured to save. */
    double saving;
} Kernel;

typedef struct {
    Kernel *kernel;
    int count, buffer_count;
    Piece **pieces;
    /* Each buffer of the kernel starts so many bytes from the address of a slot. */
    npy_intp *slots, *offsets;
    /* Whether this run of the step uses the kernel. */
    int is_on;
} Group;

typedef struct {
    int count;
    Group *groups;
} Groups;
