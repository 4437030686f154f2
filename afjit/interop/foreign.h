/* The parts of foreign.pyx that touch the fields of Python's structures. */

#include <time.h>

enum { REMEMBERED = 512 };

/* A class gets a new version whenever it changes, and no other class gets that one. */
typedef struct {
    PyTypeObject *type;
    unsigned int version;
    int traits;
} KnownClass;

/* A function is known by its code and the name of its module, so that no closure is kept alive. */
typedef struct {
    void *code;
    PyObject *module, *held;
    int treatment;
} KnownFunction;

static KnownClass known_classes[REMEMBERED];
static KnownFunction known_functions[REMEMBERED];

static inline size_t place_of(void *key) { return ((size_t)key >> 4 ^ (size_t)key >> 13) % REMEMBERED; }

static inline int known_traits(PyTypeObject *type) {
    KnownClass *known = &known_classes[place_of(type)];
    return known->type == type && known->version == type->tp_version_tag ? known->traits : -1;
}

static void remember_traits(PyTypeObject *type, int traits, PyObject *any_name) {
    /* A look-up gives the class a version. */
    _PyType_Lookup(type, any_name);
    if (type->tp_version_tag)
        known_classes[place_of(type)] = (KnownClass){type, type->tp_version_tag, traits};
}

static inline KnownFunction identify(PyObject *function) {
    if (!PyFunction_Check(function)) {
        PyCFunctionObject *builtin = (PyCFunctionObject *)function;
        return (KnownFunction){builtin->m_ml, builtin->m_module, NULL, 0};
    }
    PyObject *code = PyFunction_GET_CODE(function);
    return (KnownFunction){code, PyFunction_GET_MODULE(function), code, 0};
}

static inline int known_treatment(PyObject *function) {
    KnownFunction key = identify(function), *known = &known_functions[place_of(key.code)];
    return known->code == key.code && known->module == key.module ? known->treatment : -1;
}

static void remember_treatment(PyObject *function, int treatment) {
    KnownFunction key = identify(function), *known = &known_functions[place_of(key.code)];
    KnownFunction old = *known;
    Py_XINCREF(key.module);
    Py_XINCREF(key.held);
    key.treatment = treatment;
    *known = key;
    Py_XDECREF(old.module);
    Py_XDECREF(old.held);
}

static inline int is_inert(PyObject *item) {
    PyTypeObject *type = Py_TYPE(item);
    return type == &PyFloat_Type || type == &PyLong_Type || type == &PyUnicode_Type
           || item == Py_None || type == &PyBool_Type;
}

static inline int is_container(PyObject *item) {
    return PyType_HasFeature(
        Py_TYPE(item), Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS);
}

static inline void replace_in_tuple(PyObject *tuple, Py_ssize_t place, PyObject *item) {
    PyObject *old = PyTuple_GET_ITEM(tuple, place);
    PyTuple_SET_ITEM(tuple, place, Py_NewRef(item));
    Py_DECREF(old);
}

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* A module tells nobody that it has been changed. Giving it another class would slow every use of
   it, and replacing the function `setattr` would break the tools that know it by its identity. */

typedef PyObject *(*FastFunction)(PyObject *, PyObject *const *, Py_ssize_t);

static PyMethodDef watched_setattr, *plain_setattr;
static PyObject *module_observer;

static PyObject *observed_setattr(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    if (module_observer && count == 3 && PyModule_CheckExact(args[0])) {
        PyObject *outcome = PyObject_Vectorcall(module_observer, args, 3, NULL);
        if (!outcome) return NULL;
        Py_DECREF(outcome);
    }
    return ((FastFunction)(void (*)(void))plain_setattr->ml_meth)(self, args, count);
}

static void observe_setattr(PyObject *function, PyObject *observer) {
    Py_XSETREF(module_observer, observer == Py_None ? NULL : Py_NewRef(observer));
    if (plain_setattr || !PyCFunction_CheckExact(function)) return;
    PyCFunctionObject *builtin = (PyCFunctionObject *)function;
    if (builtin->m_ml->ml_flags != METH_FASTCALL) return;
    plain_setattr = builtin->m_ml;
    watched_setattr = *plain_setattr;
    watched_setattr.ml_meth = (PyCFunction)(void (*)(void))observed_setattr;
    builtin->m_ml = &watched_setattr;
}
