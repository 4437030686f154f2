/* The instructions of a sweep, how they are readied, and how they run on one block. */

enum { CONSTANT, LOAD, REPEAT, COUNT, PARTS, GATHER, LOOP, CAST, WHERE, COPY, REAL, IMAG, COMPLEX };

/* A register's bytes, which keeps a few in the first-level cache. NumPy's loops take neighbouring
   operands for overlapping ones, so registers have a gap. */
enum { BLOCK_BYTES = 8192, GAP = 192 };

typedef struct {
    double value[2];
} Cell;

typedef struct {
    int kind, size, inputs, input[3];
    /* Places among the accesses, or -1. */
    int source, target;
    /* What a link would do for it, or END. */
    int action;
    void *function, *data;
    Shortcut shortcut;
    npy_intp length;
    Cell cell;
    /* One more than the place of an earlier instruction with the same hash. */
    int alike;
    /* Set by `ready`. Its register, the last and the number of its uses, and a list by last use. */
    int slot, last_use, uses, first_dying, next_dying;
    /* For arithmetic: the first and last instructions of its chain, and that chain's first link. */
    int chain_start, chain_end, first_link;
    /* Only its own chain sees it, so its register holds one strip. */
    int within;
} Instruction;

typedef void (*Pick)(char *extremes, npy_int64 *places, char *values, npy_intp count, npy_intp step, npy_int64 place);

/* The last instruction's value, seen as (outer, length, inner), is reduced along the middle. */
typedef struct {
    PyUFuncGenericFunction function;
    void *data;
    char *out;
    npy_intp outer, length, inner;
    int value, size;
    /* It rounds, so NumPy's order is kept: pairs for a sum, and one by one for a product. */
    int sums, in_order, is_complex;
    Rows add_rows, sum_rows;
    /* One of these is set if it gives running totals, or the positions of extremes. */
    Rows scan;
    Pick pick;
    /* Any value but the identity decides it. */
    int stops;
    /* It is a sum of flags along long rows, which are counted as they are. */
    int counts;
    Cell identity;
} Fold;

typedef struct {
    npy_intp size, work;
    Instruction *code;
    Access *accesses;
    Axis *axes;
    int instructions, access_count, axis_count;
    Fold fold;
    int by_hash[256];
    /* Set by `run`. Each worker has its registers for blocks, then those for strips, then places. */
    npy_intp block, row, stride, piece, pieces, slot_bytes, strips_at, worker_bytes;
    int slots[2];
    Link *links;
    char *scratch;
    Cell *partials;
    int depth;
    atomic_int decided;
} Program;

static void *ufunc_loop(PyObject *item, int *types, void **data) {
    PyUFuncObject *ufunc = (PyUFuncObject *)item;
    for (int loop = 0; loop < ufunc->ntypes; loop++) {
        int same = 1;
        for (int n = 0; n < ufunc->nargs; n++) same &= ufunc->types[loop * ufunc->nargs + n] == types[n];
        if (!same) continue;
        *data = ufunc->data ? ufunc->data[loop] : NULL;
        return (void *)ufunc->functions[loop];
    }
    return NULL;
}

static int same_access(Program *program, int first, int second) {
    Access *a = program->accesses + first, *b = program->accesses + second;
    return a->data == b->data && a->rank == b->rank
           && !memcmp(program->axes + a->first_axis, program->axes + b->first_axis, a->rank * sizeof(Axis));
}

/* The place of the last instruction, or of an earlier one that does the same and then replaces it. */
static int deduplicated(Program *program, npy_intp work) {
    int number = program->instructions - 1;
    Instruction *last = program->code + number;
    npy_uint64 hash;
    memcpy(&hash, &last->cell, sizeof(hash));
    hash += (size_t)last->function + (last->kind == LOAD ? (size_t)program->accesses[last->source].data : 0);
    for (int n = 0; n < last->inputs; n++) hash = hash * 31 + last->input[n];
    int *first = program->by_hash + (hash * 0x9E3779B97F4A7C15 >> 56);
    for (int other = *first - 1; other >= 0; other = program->code[other].alike - 1) {
        Instruction *each = program->code + other;
        if (each->kind != last->kind || each->size != last->size || each->function != last->function || each->data != last->data) continue;
        if (memcmp(each->input, last->input, last->inputs * sizeof(int)) || memcmp(&each->cell, &last->cell, sizeof(Cell))) continue;
        if (last->kind == LOAD && !same_access(program, each->source, last->source)) continue;
        program->instructions--, program->work -= work;
        return other;
    }
    last->alike = *first, *first = number + 1;
    return number;
}

static inline int is_source(Instruction *each) { return each->kind <= PARTS && each->target < 0; }

/* A chain runs where its last instruction stands. Loads may come in between, and so run before it. */
static void find_chains(Program *program) {
    Instruction *code = program->code;
    for (int start = 0, end; start < program->instructions; start = end + 1) {
        end = start;
        for (int next = start + 1; code[start].action && next < program->instructions; next++) {
            if (code[next].action && code[next].size == code[start].size) end = next;
            else if (!is_source(code + next)) break;
        }
        for (int number = start; number <= end; number++) code[number].chain_start = start, code[number].chain_end = end;
    }
}

static void find_last_uses(Program *program) {
    Instruction *code = program->code;
    for (int number = 0; number < program->instructions; number++) {
        code[number].last_use = number, code[number].uses = 0, code[number].first_dying = -1;
        for (int n = 0; n < code[number].inputs; n++) code[code[number].input[n]].last_use = number, code[code[number].input[n]].uses++;
    }
    if (program->fold.out) code[program->fold.value].last_use = program->instructions;
    for (int number = program->instructions; number--;) {
        Instruction *each = code + number;
        each->within = each->action && each->target < 0 && each->last_use <= each->chain_end;
        /* A copy is its operand by another name. */
        if (each->kind == COPY && code[each->input[0]].last_use < each->last_use) code[each->input[0]].last_use = each->last_use;
        if (each->last_use == program->instructions) continue;
        /* A chain comes back to a block's register for each strip. */
        Instruction *last = code + (each->within ? each->last_use : code[each->last_use].chain_end);
        each->next_dying = last->first_dying, last->first_dying = number;
    }
}

/* Give each instruction a register that no value still in use has. */
static void assign_slots(Program *program, int *free_slots) {
    Instruction *code = program->code;
    int *spare[2] = {free_slots, free_slots + program->instructions}, spares[2] = {0, 0};
    program->slots[0] = program->slots[1] = 0;
    for (Instruction *each = code; each < code + program->instructions; each++) {
        int pool = each->within;
        if (each->kind != CONSTANT && each->kind != REPEAT && each->kind != COPY)
            each->slot = spares[pool] ? spare[pool][--spares[pool]] : program->slots[pool]++;
        for (int dying = each->first_dying; dying >= 0; dying = code[dying].next_dying)
            if (code[dying].slot >= 0) spare[code[dying].within][spares[code[dying].within]++] = code[dying].slot;
    }
}

static Link link_to(Program *program, int action, int value) {
    Instruction *operand = program->code + value;
    if (operand->kind != CONSTANT) return (Link){action, value, operand->within ? 0 : -1, 0};
    float single;
    memcpy(&single, &operand->cell, sizeof(single));
    return link_by_number(action, operand->size == 4 ? single : operand->cell.value[0]);
}

/* An instruction takes at most four links, its chain's end included. */
static void link_chains(Program *program) {
    Link *link = program->links;
    for (int number = 0, held = -1; number < program->instructions; number++) {
        Instruction *each = program->code + number;
        if (!each->action) continue;
        if (number == each->chain_start) each->first_link = link - program->links, held = -1;
        int first = each->input[0], second = each->input[each->inputs - 1];
        int turned = first != held && (second == held || program->code[first].kind == CONSTANT);
        int reads_held = first == held || second == held;
        /* The strip before goes to memory, unless this is its only use. */
        if (held >= 0 && program->code[held].within && program->code[held].uses > reads_held)
            *link++ = link_to(program, PUT, held);
        if (!reads_held) *link++ = link_to(program, TAKE, turned ? second : first);
        if (each->inputs == 1) *link++ = (Link){each->action, -1};
        else *link++ = turned ? link_to(program, swapped(each->action), first) : link_to(program, each->action, second);
        if (!each->within) *link++ = link_to(program, PUT, number);
        if (number == each->chain_end) *link++ = (Link){END};
        held = number;
    }
}

/* -1 if there is no memory for it. The links are the caller's to free. */
static int ready(Program *program) {
    program->links = malloc(program->instructions * (4 * sizeof(Link) + 2 * sizeof(int)));
    if (!program->links) return -1;
    for (int number = 0; number < program->instructions; number++) program->code[number].slot = -1;
    find_chains(program);
    find_last_uses(program);
    assign_slots(program, (int *)(program->links + 4 * program->instructions));
    link_chains(program);
    return 0;
}

static inline char *register_of(Program *program, char *slots, Instruction *each) {
    return each->within ? slots + program->strips_at + each->slot * (WIDEST_STRIP + 64) : slots + each->slot * program->slot_bytes;
}

/* The last strip may overlap the one before. Results can overwrite operands, so it is computed
   first, into registers, and put in its place last. */
static void run_chain(Program *program, Instruction *last, char *slots, char **places, npy_intp start, npy_intp count) {
    Instruction *code = program->code;
    Link *links = program->links + code[last->chain_start].first_link, *link;
    Chain chain = chains.of[last->size == 8];
    npy_intp bytes = count * last->size, rest = bytes & (chains.strip - 1), end = bytes - chains.strip;
    char **ends = places + program->instructions;
    if (rest) {
        for (link = links; link->action; link++) {
            if (link->value < 0) continue;
            int made_here = link->moves && code[link->value].action && link->value >= last->chain_start;
            ends[link->value] = (made_here ? register_of(program, slots, code + link->value) : places[link->value]) + (end & link->moves);
        }
        chain(links, ends, chains.strip);
    }
    chain(links, places, bytes - rest);
    for (link = links; link->action; link++) {
        if (link->action != PUT || code[link->value].target < 0) continue;
        char *own = register_of(program, slots, code + link->value), *place = places[link->value];
        if (place == own) transfer(program->accesses + code[link->value].target, start, count, own, WRITING);
        else if (rest) memcpy(place + bytes - rest, own + bytes - rest, rest);
    }
}

/* Gives where each instruction's values are. */
static char **run_block(Program *program, int worker, npy_intp start, npy_intp count) {
    char *slots = program->scratch + worker * program->worker_bytes;
    char **places = (char **)(slots + program->worker_bytes) - 2 * program->instructions;
    for (int number = 0; number < program->instructions; number++) {
        Instruction *each = program->code + number;
        if (each->kind == CONSTANT) {
            places[number] = (char *)&each->cell;
            continue;
        }
        Access *source = program->accesses + each->source, *target = program->accesses + each->target;
        char *in[4], *direct = each->target < 0 ? NULL : side_by_side(target, start, count);
        char *out = direct ? direct : register_of(program, slots, each);
        npy_intp steps[4], size = each->size;
        if (each->action && count * size >= chains.strip) {
            places[number] = out;
            if (number == each->chain_end) run_chain(program, each, slots, places, start, count);
            continue;
        }
        for (int n = 0; n < each->inputs; n++) {
            Instruction *given = program->code + each->input[n];
            in[n] = places[each->input[n]], steps[n] = given->kind == CONSTANT ? 0 : given->size;
        }
        switch (each->kind) {
        case LOAD:
            if ((in[0] = side_by_side(source, start, count))) out = in[0];
            else transfer(source, start, count, out, READING);
            break;
        case REPEAT: out = (char *)each->data + start % each->length * size; break;
        case COUNT: transfer(source, start, count, out, COUNTING); break;
        case PARTS: out = read_parts(source, start, count, out); break;
        case GATHER: gather_each(out, each->data, (npy_int64 *)in[0], count, size); break;
        case LOOP:
            if (each->shortcut && steps[0] && !steps[1]) {
                if (out == in[0]) out = register_of(program, slots, each);
                if (each->shortcut(in[0], in[1], out, count)) break;
            }
            in[each->inputs] = out, steps[each->inputs] = size;
            ((PyUFuncGenericFunction)each->function)(in, &count, steps, each->data);
            break;
        case CAST: ((Cast)each->function)(in[0], out, count); break;
        case WHERE: choose_each(out, (npy_uint8 *)in[0], in[1], in[2], count, size); break;
        case COPY: out = in[0]; break;
        case REAL: copy_tile(out, size, 0, in[0], steps[0], 0, count, 1, size); break;
        case IMAG: copy_tile(out, size, 0, in[0] + size, steps[0], 0, count, 1, size); break;
        case COMPLEX: pair_each(out, in[0], in[1], count, size);
        }
        if (each->target >= 0 && out != direct) transfer(target, start, count, out, WRITING);
        places[number] = out;
    }
    return places;
}
