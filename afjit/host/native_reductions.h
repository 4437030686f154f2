/* Reductions of small arrays, in NumPy's order and with its loops, but without its iterator. */

/* Older releases of NumPy sum so many elements at a time. */
enum { LONGEST_REDUCTION = 8192 };

/* A row this short is added one by one. */
static inline double short_sum(const double *values, npy_intp step, npy_intp length) {
    double sum = 0;
    for (npy_intp n = 0; n < length; n++) sum += values[n * step];
    return sum;
}

#define DEFINE_ADD_ROWS(T) \
    static void add_rows_##T(T *restrict sums, const T *restrict values, npy_intp rows, npy_intp width) { \
        for (; rows--; values += width) for (npy_intp n = 0; n < width; n++) sums[n] += values[n]; \
    }
VECTORISED DEFINE_ADD_ROWS(float)
VECTORISED DEFINE_ADD_ROWS(double)

/* Along the axes from `first` to `last` of an array in C order, or along a vector. None if NumPy has
   to do it, or to warn of it. */
static PyObject *reduce_plainly(PyObject *item, int loop, int sums, PyArrayObject *array, int first, int last, int keeps) {
    PyUFuncGenericFunction function = ((PyUFuncObject *)item)->functions[loop];
    void *data = ((PyUFuncObject *)item)->data ? ((PyUFuncObject *)item)->data[loop] : NULL;
    int type = PyArray_TYPE(array), rank = 0, is_short_sum;
    npy_intp shape[RANK], outer = 1, length = 1, inner = 1, size = sizes[type], step = size;
    if (PyArray_NDIM(array) > RANK || !PyArray_ISALIGNED(array)) Py_RETURN_NONE;
    if (!PyArray_IS_C_CONTIGUOUS(array) && (PyArray_NDIM(array) > 1 || (step = PyArray_STRIDE(array, 0)) <= 0 || !sums)) Py_RETURN_NONE;
    for (int n = 0; n < PyArray_NDIM(array); n++) {
        int is_reduced = first <= n && n <= last;
        *(is_reduced ? &length : n < first ? &outer : &inner) *= PyArray_DIM(array, n);
        if (keeps || !is_reduced) shape[rank++] = is_reduced ? 1 : PyArray_DIM(array, n);
    }
    if (length < 2 || length > LONGEST_REDUCTION) Py_RETURN_NONE;
    double cell[2];
    PyObject *result = rank ? new_array(type, rank, shape) : NULL;
    if (rank && !result) return NULL;
    char *totals = rank ? PyArray_BYTES((PyArrayObject *)result) : (char *)cell, *values = PyArray_BYTES(array);
    is_short_sum = sums && type == NPY_DOUBLE && (inner > 1 ? inner < 8 : length < 8);
    clear_errors();
    for (; outer--; totals += inner * size, values += length * inner * step) {
        for (npy_intp n = 0; is_short_sum && n < inner; n++) ((double *)totals)[n] = short_sum((double *)values + n, inner * step / 8, length);
        if (is_short_sum) continue;
        if (sums) memset(totals, 0, inner * size);
        else memcpy(totals, values, inner * size);
        if (sums && inner > 1 && PyTypeNum_ISFLOAT(type)) {
            if (type == NPY_FLOAT) add_rows_float((float *)totals, (float *)values, length, inner);
            else add_rows_double((double *)totals, (double *)values, length, inner);
            continue;
        }
        npy_intp count = inner > 1 ? inner : length - !sums, steps[3] = {inner > 1 ? size : 0, step, inner > 1 ? size : 0};
        for (npy_intp row = !sums; row < (inner > 1 ? length : 1 + !sums); row++)
            function((char *[]){totals, values + row * inner * step, totals}, &count, steps, data);
    }
    if (raised_errors()) {
        Py_XDECREF(result);
        Py_RETURN_NONE;
    }
    return rank ? result : load((char *)cell, (PyObject *)array);
}

/* Of a vector whose elements lie side by side. */
static inline npy_intp place_of_extreme(PyArrayObject *array, int is_largest) {
    PyArray_ArrFuncs *functions = PyDataType_GetArrFuncs(PyArray_DESCR(array));
    npy_intp place = 0;
    (is_largest ? functions->argmax : functions->argmin)(PyArray_DATA(array), PyArray_SIZE(array), &place, array);
    return place;
}
