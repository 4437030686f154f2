/* What differs between Python's releases in asking where a frame is. */
#include <frameobject.h>

#if PY_VERSION_HEX < 0x030B0000
static int PyFrame_GetLasti(PyFrameObject *frame) { return 2 * frame->f_lasti; }
#endif

/* An instruction's place in the source. Its offset changes as the interpreter specialises. */
static Py_ssize_t place_in_source(PyObject *code, int offset) {
#if PY_VERSION_HEX >= 0x030B0000
    int line, column, last_line, last_column;
    PyCode_Addr2Location((PyCodeObject *)code, offset, &line, &column, &last_line, &last_column);
    offset = (int)((unsigned)line << 16 ^ (unsigned)last_line << 24 ^ (unsigned)column << 8 ^ last_column);
#endif
    return (Py_ssize_t)((size_t)code * 31 + offset) | 1;
}
