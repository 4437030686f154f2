/* The parts of native.pyx that touch the fields of NumPy's and Python's structures. */

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#include <numpy/ufuncobject.h>

#include "native_pool.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTORISED __attribute__((target_clones("avx2", "default"), optimize("O3")))
#else
#define VECTORISED
#endif

/* An operand's kind is the number of its dtype, or one of these. */
enum { RANK = 8, WEAK_COMPLEX = 28, WEAK_FLOAT = 29, WEAK_INT = 30, NO_KIND = 31 };

typedef struct {
    char *data;
    int rank;
    npy_intp shape[RANK], steps[RANK];
} Strided;

/* Only NumPy 2 offers its way of reporting floating-point errors. */
static int has_loops;
static int (*report_errors)(const char *, int);
static PyArray_Descr *dtypes[NPY_HALF + 1];
static int sizes[NPY_HALF + 1];

static PyObject *handler_capsule;
/* Cleared if this release of NumPy does not behave as those that the short cuts were written for. */
static int has_short_cuts = 1;

static int native_init(void) {
    if (_import_umath() < 0) return -1;
    has_loops = PyArray_GetNDArrayCFeatureVersion() >= 0x12;
    if (has_loops) report_errors = (int (*)(const char *, int))PyUFunc_API[46];
    for (int type = 0; type <= NPY_HALF; type++) {
        int held = type <= NPY_DOUBLE || type == NPY_CFLOAT || type == NPY_CDOUBLE || type == NPY_HALF;
        dtypes[type] = held ? PyArray_DescrFromType(type) : NULL;
        sizes[type] = held ? (int)PyDataType_ELSIZE(dtypes[type]) : 0;
    }
    handler_capsule = PyCapsule_New(&handler, "mem_handler", NULL);
    if (!handler_capsule) return -1;
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
    /* The temporaries and results of NumPy's own calls come from the pool too, unless the program
       has an allocator of its own. */
    PyObject *former = PyDataMem_GetHandler(), *replaced = former == PyDataMem_DefaultHandler ? PyDataMem_SetHandler(handler_capsule) : NULL;
    Py_XDECREF(former);
    Py_XDECREF(replaced);
    return PyErr_Occurred() ? -1 : 0;
}

static inline int kind_of(PyObject *item) {
    PyTypeObject *type = Py_TYPE(item);
    if (type == &PyArray_Type) {
        int number = PyArray_TYPE((PyArrayObject *)item);
        int held = number <= NPY_HALF && dtypes[number];
        return held && PyArray_ISNOTSWAPPED((PyArrayObject *)item) ? number : NO_KIND;
    }
    if (type == &PyFloat_Type) return WEAK_FLOAT;
    if (type == &PyLong_Type) return WEAK_INT;
    if (type == &PyDoubleArrType_Type) return NPY_DOUBLE;
    if (type == &PyLongArrType_Type) return NPY_LONG;
    if (type == &PyIntArrType_Type) return NPY_INT;
    if (type == &PyFloatArrType_Type) return NPY_FLOAT;
    if (type == &PyBool_Type) return NPY_BOOL;
    if (type == &PyComplex_Type) return WEAK_COMPLEX;
    if (type->tp_flags & (Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS) || item == Py_None)
        return NO_KIND;
    for (int number = 0; number <= NPY_HALF; number++)
        if (dtypes[number] && dtypes[number]->typeobj == type) return number;
    return NO_KIND;
}

/* An `int`, or a huge number of its sign if C cannot hold it. */
static inline Py_ssize_t whole_number(PyObject *number) {
#if PY_VERSION_HEX >= 0x030C0000
    if (PyUnstable_Long_IsCompact((PyLongObject *)number)) return PyUnstable_Long_CompactValue((PyLongObject *)number);
#else
    if (labs(Py_SIZE(number)) == 1) return Py_SIZE(number) * (Py_ssize_t)((PyLongObject *)number)->ob_digit[0];
#endif
    int overflow;
    Py_ssize_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    return overflow ? overflow * ((Py_ssize_t)1 << 62) : value;
}

#define STORE(type, value) (*(type *)place = (type)(value), 1)
#define STORE_IF_WITHIN(type, low, high) (low <= whole && whole <= high && STORE(type, whole))

/* Convert a number into an aligned place of 16 bytes, if NumPy would do so without a word. */
static int store(char *place, int type, PyObject *number) {
    int kind = kind_of(number), overflow;
    if (kind == WEAK_FLOAT || (kind == NPY_DOUBLE && type == NPY_DOUBLE)) {
        double real = PyFloat_AS_DOUBLE(number);
        if (type == NPY_DOUBLE) return STORE(double, real);
        if (type == NPY_CDOUBLE) return ((double *)place)[1] = 0, STORE(double, real);
        int normal = real == 0 || (FLT_MIN <= fabs(real) && fabs(real) <= FLT_MAX);
        return type == NPY_FLOAT && normal && STORE(float, real);
    }
    if (kind == WEAK_INT) {
        long long whole = PyLong_AsLongLongAndOverflow(number, &overflow);
        switch (overflow ? -1 : type) {
        case NPY_INT64: return STORE(npy_int64, whole);
        case NPY_INT32: return STORE_IF_WITHIN(npy_int32, NPY_MIN_INT32, NPY_MAX_INT32);
        case NPY_UINT32: return STORE_IF_WITHIN(npy_uint32, 0, NPY_MAX_UINT32);
        case NPY_INT16: return STORE_IF_WITHIN(npy_int16, NPY_MIN_INT16, NPY_MAX_INT16);
        case NPY_UINT16: return STORE_IF_WITHIN(npy_uint16, 0, NPY_MAX_UINT16);
        case NPY_INT8: return STORE_IF_WITHIN(npy_int8, -128, 127);
        case NPY_UINT8: return STORE_IF_WITHIN(npy_uint8, 0, 255);
        case NPY_DOUBLE: return STORE_IF_WITHIN(double, -(1LL << 53), 1LL << 53);
        case NPY_CDOUBLE: return ((double *)place)[1] = 0, STORE_IF_WITHIN(double, -(1LL << 53), 1LL << 53);
        case NPY_FLOAT: return STORE_IF_WITHIN(float, -(1 << 24), 1 << 24);
        default: return 0;
        }
    }
    if (kind == WEAK_COMPLEX && type == NPY_CDOUBLE) return ((double *)place)[1] = PyComplex_ImagAsDouble(number), STORE(double, PyComplex_RealAsDouble(number));
    if (kind == NPY_DOUBLE && type == NPY_CDOUBLE && Py_TYPE(number) != &PyArray_Type) return ((double *)place)[1] = 0, STORE(double, PyFloat_AS_DOUBLE(number));
    if (kind != type || Py_TYPE(number) == &PyArray_Type) return 0;
    if (PyBool_Check(number)) return STORE(npy_bool, number == Py_True);
    if (type == NPY_LONG) return STORE(long, PyArrayScalar_VAL(number, Long));
    if (type == NPY_INT) return STORE(int, PyArrayScalar_VAL(number, Int));
    PyArray_ScalarAsCtype(number, place);
    return 1;
}

static inline PyObject *new_double(double value) {
    PyObject *scalar = PyArrayScalar_New(Double);
    if (scalar) PyArrayScalar_VAL(scalar, Double) = value;
    return scalar;
}

/* Whether so many references to an ndarray are the only way to its memory. */
static inline int has_no_other_holder(PyObject *item, int holders) {
    if (!has_short_cuts) return 0;
    for (;; item = ((PyArrayObject_fields *)item)->base, holders = 1) {
        PyArrayObject_fields *array = (PyArrayObject_fields *)item;
        if (Py_TYPE(item) != &PyArray_Type || Py_REFCNT(item) != holders || array->weakreflist) return 0;
        if (!array->base) return (array->flags & NPY_ARRAY_OWNDATA) != 0;
    }
}

#define NEW_SCALAR(NAME) { \
        PyObject *scalar = PyArrayScalar_New(NAME); \
        if (scalar) memcpy(&PyArrayScalar_VAL(scalar, NAME), place, sizeof(PyArrayScalar_VAL(scalar, NAME))); \
        return scalar; \
    }

/* `type` is a kind of operand. */
static inline PyObject *scalar_at(char *place, int type, PyArray_Descr *dtype, PyObject *array) {
    if (type == NPY_DOUBLE) NEW_SCALAR(Double)
    if (type == NPY_LONG) NEW_SCALAR(Long)
    if (type == NPY_INT) NEW_SCALAR(Int)
    if (type == NPY_FLOAT) NEW_SCALAR(Float)
    if (type == NPY_BOOL) return Py_NewRef(PyArrayScalar_FromLong(*place));
    return PyArray_Scalar(place, dtype, array);
}

static inline PyObject *load(char *place, PyObject *array) { return scalar_at(place, kind_of(array), PyArray_DESCR((PyArrayObject *)array), array); }

/* Making and freeing an ndarray object is most of the cost of a small operation, so those that die
   with their afjit array are emptied and kept, by rank, as CPython keeps its tuples. */

enum { SHELLS = 16 };

typedef PyArrayObject_fields Shell;

static Shell *shells[RANK + 1][SHELLS], *offered;
static int shell_count[RANK + 1];

static inline void offer(PyObject *item) {
    if (Py_TYPE(item) == &PyArray_Type && has_short_cuts) offered = (Shell *)Py_NewRef(item);
}

static inline void recycle(void) {
    Shell *shell = offered;
    if (!shell) return;
    offered = NULL;
    int owns = shell->flags & NPY_ARRAY_OWNDATA, rank = shell->nd;
    int plain = !shell->weakreflist && !shell->_buffer_info && rank <= RANK
                && shell->mem_handler == (owns ? handler_capsule : NULL);
    if (Py_REFCNT(shell) != 1 || !plain || shell_count[rank] == SHELLS) {
        Py_DECREF(shell);
        return;
    }
    if (owns) pool_free(NULL, shell->data, 0);
    shell->flags = 0;
    Py_CLEAR(shell->mem_handler);
    /* Letting these go may run any code, so the shell is done with first. */
    PyObject *base = shell->base, *dtype = (PyObject *)shell->descr;
    shell->base = NULL, shell->descr = (PyArray_Descr *)Py_NewRef(dtypes[NPY_BOOL]);
    shells[rank][shell_count[rank]++] = shell;
    Py_DECREF(dtype);
    Py_XDECREF(base);
}

static int end_short_cuts(void) {
    recycle();
    has_short_cuts = has_loops = 0;
    /* The few shells that are kept are left alone, since NumPy might not be able to free them. */
    memset(shell_count, 0, sizeof shell_count);
    PyObject *former = PyDataMem_GetHandler(), *replaced = former == handler_capsule ? PyDataMem_SetHandler(NULL) : NULL;
    Py_XDECREF(former);
    Py_XDECREF(replaced);
    return PyErr_Occurred() ? -1 : 0;
}

/* An ndarray that owns nothing. With no steps, it is in C order. */
static inline Shell *new_shell(
    PyArray_Descr *dtype, int rank, npy_intp *shape, npy_intp *steps, char *data, int flags) {
    Py_INCREF(dtype);
    if (rank > RANK || !shell_count[rank] || !(flags & NPY_ARRAY_ALIGNED))
        return (Shell *)PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape, steps, data, flags, NULL);
    Shell *shell = shells[rank][--shell_count[rank]];
    Py_SETREF(shell->descr, dtype);
    npy_intp size = PyDataType_ELSIZE(dtype), forward = size, backward = size;
    int c_order = 1, fortran_order = 1;
    for (int axis = rank - 1; axis >= 0; backward *= shape[axis--]) {
        shell->dimensions[axis] = shape[axis];
        shell->strides[axis] = steps ? steps[axis] : backward;
        c_order &= shape[axis] == 1 || shell->strides[axis] == backward;
    }
    for (int axis = 0; axis < rank; forward *= shape[axis++])
        fortran_order &= shape[axis] == 1 || shell->strides[axis] == forward;
    shell->data = data;
    shell->flags = flags | (c_order || !forward ? NPY_ARRAY_C_CONTIGUOUS : 0)
                   | (fortran_order || !forward ? NPY_ARRAY_F_CONTIGUOUS : 0);
    return shell;
}

static inline PyObject *new_array(int type, int rank, npy_intp *shape) {
    double bytes = sizes[type];
    for (int axis = 0; axis < rank; axis++) bytes *= shape[axis];
    if (!bytes || bytes > 0x1p46 || !has_short_cuts) return PyArray_SimpleNew(rank, shape, type);
    void *data = pool_malloc(NULL, (npy_intp)bytes);
    if (!data) return PyArray_SimpleNew(rank, shape, type);
    Shell *array = new_shell(dtypes[type], rank, shape, NULL, data, NPY_ARRAY_BEHAVED);
    if (!array) {
        pool_free(NULL, data, 0);
        return NULL;
    }
    array->mem_handler = Py_NewRef(handler_capsule);
    array->flags |= NPY_ARRAY_OWNDATA;
    return (PyObject *)array;
}

/* With no geometry, the view has the array's own. */
static inline PyObject *new_view(PyObject *item, Strided *at, PyObject *base, int writable) {
    Shell *array = (Shell *)item;
    int flags = (array->flags & NPY_ARRAY_ALIGNED) | (writable ? NPY_ARRAY_WRITEABLE : 0);
    Shell *view = at ? new_shell(array->descr, at->rank, at->shape, at->steps, at->data, flags)
                     : new_shell(array->descr, array->nd, array->dimensions, array->strides, array->data, flags);
    if (!view) return NULL;
    /* As in NumPy, a view of a view is based on the owner. */
    while (Py_TYPE(base) == &PyArray_Type && ((Shell *)base)->base
           && Py_TYPE(((Shell *)base)->base) == &PyArray_Type
           && !(((Shell *)base)->flags & NPY_ARRAY_OWNDATA))
        base = ((Shell *)base)->base;
    view->base = Py_NewRef(base);
    return (PyObject *)view;
}

static inline PyObject *new_window(PyObject *memory, PyObject *dtype, Strided *at) {
    int flags = NPY_ARRAY_ALIGNED | (((Shell *)memory)->flags & NPY_ARRAY_WRITEABLE);
    Shell *view = new_shell((PyArray_Descr *)dtype, at->rank, at->shape, at->steps, at->data, flags);
    if (view) view->base = Py_NewRef(memory);
    return (PyObject *)view;
}

static inline PyObject *scalar_of(char *place, PyObject *dtype) {
    return PyArray_Scalar(place, (PyArray_Descr *)dtype, NULL);
}

/* False for an array that is empty, not aligned, or of too many axes. */
static inline int describe(PyObject *item, Strided *found) {
    PyArrayObject *array = (PyArrayObject *)item;
    if (PyArray_NDIM(array) > RANK || !PyArray_ISALIGNED(array)) return 0;
    found->data = PyArray_BYTES(array);
    found->rank = PyArray_NDIM(array);
    for (int axis = 0; axis < found->rank; axis++) {
        if (!(found->shape[axis] = PyArray_DIM(array, axis))) return 0;
        found->steps[axis] = PyArray_STRIDE(array, axis);
    }
    return 1;
}

typedef struct {
    char *low, *high;
} Span;

static inline Span span(char *data, int rank, npy_intp *shape, npy_intp *steps, npy_intp size) {
    Span found = {data, data + size};
    for (int axis = 0; axis < rank; axis++) {
        if (!shape[axis]) return (Span){NULL, NULL};
        *(steps[axis] < 0 ? &found.low : &found.high) += (shape[axis] - 1) * steps[axis];
    }
    return found;
}

static inline int meet(Span a, Span b) { return a.low < b.high && b.low < a.high; }

static inline int spans_meet(Strided *a, npy_intp a_size, Strided *b, npy_intp b_size) {
    return meet(span(a->data, a->rank, a->shape, a->steps, a_size),
                span(b->data, b->rank, b->shape, b->steps, b_size));
}

static inline Span span_of(PyArrayObject *a) {
    return span(PyArray_BYTES(a), PyArray_NDIM(a), PyArray_DIMS(a), PyArray_STRIDES(a),
                PyArray_ITEMSIZE(a));
}

static inline int arrays_meet(PyObject *a, PyObject *b) {
    return meet(span_of((PyArrayObject *)a), span_of((PyArrayObject *)b));
}

#define COPY_EACH(size) \
    for (npy_intp n = 0; n < count; n++) memcpy(target + n * step, source + n * stride, size)

static inline void copy_line(
    char *target, npy_intp step, char *source, npy_intp stride, npy_intp count, npy_intp size) {
    if (step == size && stride == size) memcpy(target, source, count * size);
    else if (step == 1 && size == 1 && !stride) memset(target, *source, count);
    else if (size == 1 && !stride) for (char value = *source; count--; target += step) *target = value;
    else if (size == 8) COPY_EACH(8);
    else if (size == 4) COPY_EACH(4);
    else if (size == 1) COPY_EACH(1);
    else COPY_EACH(size);
}

static inline int loop_count(PyObject *ufunc) { return ((PyUFuncObject *)ufunc)->ntypes; }

static inline int loop_type(PyObject *item, int loop, int operand) {
    PyUFuncObject *ufunc = (PyUFuncObject *)item;
    int type = ufunc->types[loop * ufunc->nargs + operand];
    return ufunc->functions[loop] && type <= NPY_HALF && dtypes[type] ? type : -1;
}

enum { FLOAT_ERRORS = FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID };

#ifdef __x86_64__
/* NumPy and glibc raise some errors in the x87 unit, even for doubles. */
static inline int raised_errors(void) {
    unsigned short legacy;
    unsigned state;
    __asm__ volatile("fnstsw %0\n stmxcsr %1" : "=a"(legacy), "=m"(state) : : "memory");
    return (state | legacy) & FLOAT_ERRORS;
}
#else
static inline int raised_errors(void) { return fetestexcept(FLOAT_ERRORS); }
#endif

static inline void clear_errors(void) {
    if (raised_errors()) feclearexcept(FLOAT_ERRORS);
}

static inline int check_errors(PyUFuncObject *ufunc) {
    if (PyErr_Occurred()) return -1;
    int raised = raised_errors();
    if (!raised) return 0;
    feclearexcept(FLOAT_ERRORS);
    return report_errors(ufunc->name, !!(raised & FE_DIVBYZERO) * NPY_FPE_DIVIDEBYZERO
                                          | !!(raised & FE_OVERFLOW) * NPY_FPE_OVERFLOW
                                          | !!(raised & FE_UNDERFLOW) * NPY_FPE_UNDERFLOW
                                          | !!(raised & FE_INVALID) * NPY_FPE_INVALID);
}

/* False if NumPy would have something to say of the conversion. */
static int narrowed(float *target, double *source, npy_intp count) {
    clear_errors();
    for (npy_intp n = 0; n < count; n++) target[n] = (float)source[n];
    return !raised_errors();
}

enum { SHORT_CALL = 16 };

/* `+ - * /` of floats on the last two axes. NumPy's loop takes longer to start than to do a short line. */
#define EACH_ROW(T, OPERATOR) \
    for (; rows--; first += pitches[0], second += pitches[1], out += pitches[2]) { \
        T *x = (T *)first, *y = (T *)second, *z = (T *)out, number = *x; \
        if (!a && b == sizeof(T) && c == sizeof(T)) _Pragma("GCC ivdep") for (npy_intp n = 0; n < count; n++) z[n] = number OPERATOR y[n]; \
        else _Pragma("GCC unroll 2") for (npy_intp n = 0; n < count; n++) *(T *)(out + n * c) = *(T *)(first + n * a) OPERATOR *(T *)(second + n * b); \
    }
#define DEFINE_ARITHMETIC(T) \
    static void arithmetic_##T(char operator, char **places, const npy_intp *steps, npy_intp count, const npy_intp *pitches, npy_intp rows) { \
        char *first = places[0], *second = places[1], *out = places[2]; \
        npy_intp a = steps[0], b = steps[1], c = steps[2]; \
        if (operator == 'a') EACH_ROW(T, +) \
        else if (operator == 's') EACH_ROW(T, -) \
        else if (operator == 'm') EACH_ROW(T, *) \
        else EACH_ROW(T, /) \
    }
VECTORISED DEFINE_ARITHMETIC(float)
VECTORISED DEFINE_ARITHMETIC(double)

/* Run a loop over operands of one shape, of which the last is written, and warn as NumPy does. */
static int run_loop(PyObject *item, int loop, int operands, Strided *each, npy_intp *shape, int rank, int is_arithmetic) {
    PyUFuncObject *ufunc = (PyUFuncObject *)item;
    npy_intp count = 1, steps[3] = {0, 0, 0}, index[RANK] = {0};
    char *places[3], *given[3];
    for (int n = 0; n < operands; n++) places[n] = each[n].data;
    /* The last axes make one call, as far as every operand steps evenly through them. */
    for (; rank; count *= shape[--rank]) {
        int even = 1;
        for (int n = 0; n < operands; n++) {
            if (count == 1) steps[n] = each[n].steps[rank - 1];
            even &= shape[rank - 1] == 1 || each[n].steps[rank - 1] == steps[n] * count;
        }
        if (!even) break;
    }
    /* A call costs as much as many elements, so a longer axis takes the place of a short one. */
    for (int axis = 0; axis < rank && count < SHORT_CALL; axis++) {
        npy_intp other = shape[axis];
        if (other <= 2 * count) continue;
        shape[axis] = count, count = other;
        for (int n = 0; n < operands; n++) other = each[n].steps[axis], each[n].steps[axis] = steps[n], steps[n] = other;
    }
    npy_intp rows = 1, pitches[3] = {0, 0, 0};
    int size = sizes[(int)ufunc->types[loop * ufunc->nargs]];
    is_arithmetic = is_arithmetic && (count < SHORT_CALL || (steps[0] | steps[1] | steps[2]) != size || (!steps[0] && count < 4 * SHORT_CALL));
    for (; is_arithmetic && rank && rows == 1; rows = shape[--rank])
        for (int n = 0; n < operands; n++) pitches[n] = each[n].steps[rank - 1];
    clear_errors();
    for (int axis = 0; axis >= 0;) {
        memcpy(given, places, sizeof given);
        if (is_arithmetic) (size == 8 ? arithmetic_double : arithmetic_float)(*ufunc->name, given, steps, count, pitches, rows);
        else ufunc->functions[loop](given, &count, steps, ufunc->data ? ufunc->data[loop] : NULL);
        for (axis = rank - 1; axis >= 0; axis--) {
            npy_intp move = ++index[axis] < shape[axis] ? 1 : 1 - shape[axis];
            for (int n = 0; n < operands; n++) places[n] += move * each[n].steps[axis];
            if (move == 1) break;
            index[axis] = 0;
        }
    }
    return check_errors(ufunc);
}

/* Whether an operand is a number, or an array in C order with the shape of `like`. */
static inline int lies_like(PyObject *item, int type, PyArrayObject *like, char **place, npy_intp *step) {
    PyArrayObject *array = (PyArrayObject *)item;
    if (Py_TYPE(item) != &PyArray_Type) return store(*place, type, item);
    int same = PyArray_TYPE(array) == type && PyArray_NDIM(array) == PyArray_NDIM(like)
               && PyArray_CHKFLAGS(array, NPY_ARRAY_CARRAY_RO);
    for (int axis = 0; same && axis < PyArray_NDIM(like); axis++)
        same = PyArray_DIM(array, axis) == PyArray_DIM(like, axis);
    *place = PyArray_BYTES(array);
    *step = sizes[type];
    return same;
}

/* The commonest call, whose operands all lie alike. None for any other. */
static PyObject *in_one_call(PyObject *item, int loop, PyObject *a, PyObject *b) {
    PyUFuncObject *ufunc = (PyUFuncObject *)item;
    PyArrayObject *like = (PyArrayObject *)(Py_TYPE(a) == &PyArray_Type ? a : b);
    if (Py_TYPE(like) != &PyArray_Type || !PyArray_NDIM(like)) Py_RETURN_NONE;
    const char *types = ufunc->types + loop * ufunc->nargs;
    double cells[2][2];
    char *places[3] = {(char *)cells[0], (char *)cells[1]};
    npy_intp count = 1, steps[3] = {0, 0, 0};
    for (int n = 0; n < ufunc->nin; n++)
        if (!lies_like(n ? b : a, types[n], like, places + n, steps + n)) Py_RETURN_NONE;
    for (int axis = 0; axis < PyArray_NDIM(like); axis++) count *= PyArray_DIM(like, axis);
    if (!count) Py_RETURN_NONE;
    PyObject *result = new_array(types[ufunc->nin], PyArray_NDIM(like), PyArray_DIMS(like));
    if (!result) return NULL;
    places[ufunc->nin] = PyArray_BYTES((PyArrayObject *)result);
    steps[ufunc->nin] = sizes[(int)types[ufunc->nin]];
    /* Reading the flags takes as long as a short loop. So they are read once, and if any is set, which
       may be an old one, the loop runs again. */
    for (int turn = 0;; turn++) {
        char *given[3] = {places[0], places[1], places[2]};
        ufunc->functions[loop](given, &count, steps, ufunc->data ? ufunc->data[loop] : NULL);
        if (!PyErr_Occurred() && !raised_errors()) return result;
        if (turn || PyErr_Occurred()) break;
        feclearexcept(FLOAT_ERRORS);
    }
    if (check_errors(ufunc) < 0) Py_CLEAR(result);
    return result;
}

/* A call on numbers alone. None if NumPy might have something to say. */
static PyObject *of_numbers(PyObject *item, int loop, PyObject *a, PyObject *b) {
    PyUFuncObject *ufunc = (PyUFuncObject *)item;
    const char *types = ufunc->types + loop * ufunc->nargs;
    double cells[3][2];
    char *places[3] = {(char *)cells[0], (char *)cells[1], (char *)cells[2]};
    npy_intp count = 1, steps[3] = {0, 0, 0};
    for (int n = 0; n < ufunc->nin; n++) if (!store(places[n], types[n], n ? b : a)) Py_RETURN_NONE;
    ufunc->functions[loop](places, &count, steps, ufunc->data ? ufunc->data[loop] : NULL);
    if (PyErr_Occurred()) return NULL;
    if (raised_errors()) Py_RETURN_NONE;
    return scalar_at((char *)cells[ufunc->nin], types[ufunc->nin], dtypes[(int)types[ufunc->nin]], NULL);
}

enum { SMALL_PRODUCT = 1 << 16 };

/* `matmul`'s loop on a matrix and a matrix or a vector, of its own type. None for any others, or if it met an error. */
static PyObject *small_product(PyObject *item, int loop, PyArrayObject *a, PyArrayObject *b) {
    PyUFuncObject *ufunc = (PyUFuncObject *)item;
    int type = PyArray_TYPE(a), has_rows = PyArray_NDIM(a) == 2, has_columns = PyArray_NDIM(b) == 2;
    if (PyArray_NDIM(a) != 1 + has_rows || PyArray_NDIM(b) != 1 + has_columns || !PyArray_ISALIGNED(a) || !PyArray_ISALIGNED(b)) Py_RETURN_NONE;
    npy_intp rows = has_rows ? PyArray_DIM(a, 0) : 1, length = PyArray_DIM(b, 0), columns = has_columns ? PyArray_DIM(b, 1) : 1;
    if (PyArray_DIM(a, has_rows) != length || length < 2 || rows < 1 + has_rows || columns < 1 + has_columns) Py_RETURN_NONE;
    if (!(has_rows || has_columns) || (double)rows * length * columns > SMALL_PRODUCT) Py_RETURN_NONE;
    npy_intp shape[2] = {has_rows ? rows : columns, columns}, extents[4] = {1, rows, length, columns};
    PyObject *result = new_array(type, has_rows + has_columns, shape);
    if (!result) return NULL;
    char *places[3] = {PyArray_BYTES(a), PyArray_BYTES(b), PyArray_BYTES((PyArrayObject *)result)};
    /* As in NumPy, an axis that a vector lacks has no stride. */
    npy_intp steps[9] = {0, 0, 0, has_rows * PyArray_STRIDE(a, 0), PyArray_STRIDE(a, has_rows), PyArray_STRIDE(b, 0),
                         has_columns * PyArray_STRIDE(b, has_columns), has_rows * columns * sizes[type], has_columns * sizes[type]};
    clear_errors();
    ufunc->functions[loop](places, extents, steps, ufunc->data ? ufunc->data[loop] : NULL);
    if (!PyErr_Occurred() && !raised_errors()) return result;
    Py_DECREF(result);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* NumPy's random generators call their own methods, and read the results in C. */
static _Thread_local int is_drawing;

/* The function that `matmul` calls for two vectors. False if it met a floating-point error. */
static int dot_quietly(PyArrayObject *a, PyArrayObject *b, double *total) {
    clear_errors();
    PyDataType_GetArrFuncs(PyArray_DESCR(a))->dotfunc(PyArray_DATA(a), PyArray_STRIDE(a, 0), PyArray_DATA(b), PyArray_STRIDE(b, 0), total, PyArray_DIM(a, 0), NULL);
    return !raised_errors();
}

static PyObject *exporter;

static int buffer_of(PyObject *host, Py_buffer *view, int flags) {
    view->obj = NULL;
    int outcome = host ? PyObject_GetBuffer(host, view, flags) : -1;
    Py_XDECREF(host);
    return outcome;
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
    /* NumPy's `frombuffer` and `ndarray` ask in this way, release the buffer, and keep the address. */
    PyObject *for_good = (flags & (PyBUF_WRITABLE | PyBUF_FORMAT)) == PyBUF_WRITABLE ? Py_True : Py_False;
    return buffer_of(PyObject_CallFunctionObjArgs(exporter, self, for_good, NULL), view, flags);
}

static int get_buffer_by_method(PyObject *self, Py_buffer *view, int flags) {
    return buffer_of(PyObject_CallMethod(self, "__buffer__", "i", flags), view, flags);
}

static void buffer_by_method(PyObject *cls) {
    static PyBufferProcs procedures = {get_buffer_by_method, NULL};
    ((PyTypeObject *)cls)->tp_as_buffer = &procedures;
}

/* Without this, `operator.concat` would add. */
static PyObject *refuse_to_join(PyObject *self, PyObject *other) {
    return PyErr_Format(PyExc_TypeError, "Concatenation operation is not implemented for NumPy arrays, use np.concatenate() instead.");
}

static void set_class(PyObject *cls, PyObject *meta, const char *name, PyObject *constructor,
                      PyObject *export) {
    static PyBufferProcs procedures = {get_buffer, NULL};
    exporter = Py_NewRef(export);
    ((PyTypeObject *)cls)->tp_as_buffer = &procedures;
    ((PyTypeObject *)cls)->tp_as_sequence->sq_concat = refuse_to_join;
    Py_INCREF(meta);
    Py_SET_TYPE(cls, (PyTypeObject *)meta);
    ((PyTypeObject *)cls)->tp_name = name;
    PyDict_SetItemString(((PyTypeObject *)cls)->tp_dict, "__new__", constructor);
    PyObject *module = PyUnicode_FromString("afjit");
    if (module) PyDict_SetItemString(((PyTypeObject *)cls)->tp_dict, "__module__", module);
    Py_XDECREF(module);
    PyType_Modified((PyTypeObject *)cls);
}

static void call_by_vector(PyObject *cls, PyObject *sample, void *field, int binds) {
    PyTypeObject *type = (PyTypeObject *)cls;
    type->tp_vectorcall_offset = (char *)field - (char *)sample;
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | (binds ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
}
