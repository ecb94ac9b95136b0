// The calls into CPython that may run bytecode or wait for the GIL.
//
// Up to 3.13, CPython ends a thread that wants the GIL after finalization has begun by calling
// pthread_exit. That unwinds the stack, and aborts the process at the first Rust frame. Each
// function here stops the unwinding before it gets there, and parks the thread, as 3.14 does.

#include <pthread.h>
#include <unistd.h>

// From the stable ABI, so that building needs no Python headers.
typedef struct PyObject PyObject;
PyObject* PyObject_Call(PyObject* callable, PyObject* args, PyObject* kwargs);
PyObject* PyObject_CallFunctionObjArgs(PyObject* callable, ...);
PyObject* PyObject_GetAttr(PyObject* object, PyObject* name);
int PyIter_Send(PyObject* iterator, PyObject* argument, PyObject** result);
void Py_DecRef(PyObject* object);
void PyErr_WriteUnraisable(PyObject* object);
void PyDict_Clear(PyObject* dict);
PyObject* PyThreadState_GetDict(void);
int PyGILState_Ensure(void);
void PyGILState_Release(int state);

static void park(void* unused) {
    (void)unused;
    for (;;)
        pause();
}

#define PARK_ON_EXIT(statement)                                                                    \
    pthread_cleanup_push(park, NULL);                                                              \
    statement;                                                                                     \
    pthread_cleanup_pop(0)

PyObject* shim_call(PyObject* callable, PyObject* args, PyObject* kwargs) {
    PyObject* volatile result = NULL;
    PARK_ON_EXIT(result = PyObject_Call(callable, args, kwargs));
    return result;
}

// It builds no tuple, and drops the reference to `second`. `third` may be NULL.
PyObject* shim_call_with(PyObject* callable, PyObject* first, PyObject* second, PyObject* third) {
    PyObject* volatile result = NULL;
    PARK_ON_EXIT({
        result = PyObject_CallFunctionObjArgs(callable, first, second, third, NULL);
        Py_DecRef(second);
    });
    return result;
}

PyObject* shim_getattr(PyObject* object, PyObject* name) {
    PyObject* volatile result = NULL;
    PARK_ON_EXIT(result = PyObject_GetAttr(object, name));
    return result;
}

int shim_send(PyObject* coroutine, PyObject* argument, PyObject** result) {
    volatile int status = -1;
    PARK_ON_EXIT(status = PyIter_Send(coroutine, argument, result));
    return status;
}

void shim_decref(PyObject* object) {
    PARK_ON_EXIT(Py_DecRef(object));
}

void shim_write_unraisable(PyObject* object) {
    PARK_ON_EXIT(PyErr_WriteUnraisable(object));
}

void shim_clear_thread_locals(void) {
    PyObject* volatile locals = PyThreadState_GetDict();
    if (locals) {
        PARK_ON_EXIT(PyDict_Clear(locals));
    }
}

int shim_attach(void) {
    volatile int state = 0;
    PARK_ON_EXIT(state = PyGILState_Ensure());
    return state;
}

void shim_detach(int state) {
    PARK_ON_EXIT(PyGILState_Release(state));
}
