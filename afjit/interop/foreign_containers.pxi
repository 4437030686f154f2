# Arrays inside containers, on their way to foreign code and back.

cdef enum:
    #: How deep containers are looked into.
    DEPTH = 6
    #: A container of more items is walked once, and after that looked at only at its ends.
    LONG = 256
    ENDS = 16
    #: The most items in a result that are looked at.
    FEW = 64

#: By address, the length of each long container when it was last walked. Negative if it has arrays.
cdef dict walked = {}


cdef inline bint may_hold_arrays(item) noexcept:
    cdef Py_ssize_t place
    if type(item) is not tuple or PyTuple_GET_SIZE(item) > ENDS:
        return is_container(item)
    for place in range(PyTuple_GET_SIZE(item)):
        if not is_inert(PyTuple_GET_ITEM(item, place)):
            return True
    return False


@cython.final
cdef class Handover:
    """Puts ndarrays in the place of afjit arrays.

    A list or a dict stays the same object, since the callee may be meant to change it. It gets its
    afjit arrays back afterwards, unless the callee has kept it and may read it later.
    """

    #: Each thing that was replaced, followed by its replacement.
    cdef list pairs
    #: Once there are many, the place of each in `pairs` by its address.
    cdef dict places
    #: Each container with a replacement in it, after those that it holds, and where those begin.
    cdef list containers, starts
    cdef list holders
    #: The addresses of containers, once there are enough to suggest shared parts or a cycle.
    cdef set visited
    cdef Py_ssize_t changes, visits
    cdef bint arrays_only

    cdef convert(self, item, int depth):
        cdef int traits = 0
        if is_inert(<PyObject*>item):
            return item
        if not is_container(item):
            traits = traits_of(Py_TYPE(item))
            if traits & OURS:
                return self.replace(item) if is_array(item) or not self.arrays_only else item
            if not traits & (FIELDS | QUEUE) or self.arrays_only:
                return item
        if not depth or not (traits or may_hold_arrays(item)):
            return item
        if not PyTuple_Check(item) and self.has_visited(item):
            return item
        cdef Py_ssize_t before = self.changes, start = len(self.containers or ())
        if traits & FIELDS:
            self.convert(item.__dict__, depth)
        elif len_of(item) > LONG:
            return self.convert_long(item, depth)
        else:
            item = self.walk(item, depth)
        if self.changes != before:
            self.note(item, start)
        return item

    cdef bint has_visited(self, container) except -1:
        self.visits += 1
        if self.visits <= ENDS:
            return False
        if self.visited is None:
            self.visited = set()
        cdef object address = <size_t><PyObject*>container
        if address in self.visited:
            return True
        self.visited.add(address)
        return False

    cdef tuple convert_arguments(self, tuple args):
        cdef tuple result = args
        cdef Py_ssize_t place
        for place in range(len(args)):
            new = self.convert(args[place], DEPTH)
            if new is not args[place]:
                if result is args:
                    result = tuple(list(args))
                replace_in_tuple(result, place, new)
        # A function in C may keep this very tuple.
        if self.containers:
            self.note(result, 0)
        return result

    cdef Py_ssize_t find(self, PyObject* item) except -2:
        """Its place in `pairs`, or -1."""
        cdef Py_ssize_t place
        if self.places is not None:
            return self.places.get(<size_t>item, -1)
        for place in range(0 if self.pairs is None else PyList_GET_SIZE(self.pairs)):
            if PyList_GET_ITEM(self.pairs, place) == item:
                return place
        return -1

    cdef original(self, item):
        """What it is the replacement of, or else itself."""
        cdef Py_ssize_t place = self.find(<PyObject*>item)
        return self.pairs[place - 1] if place > 0 and place & 1 else item

    cdef replace(self, old):
        cdef Py_ssize_t place = self.find(<PyObject*>old)
        if place >= 0:
            self.changes += 1
            return self.pairs[place + 1]
        new = plain_form(old)
        return old if new is old else self.replaced(old, new)

    cdef replaced(self, old, new):
        cdef Py_ssize_t place, known = len(self.pairs) if self.places is not None else 0
        if self.pairs is None:
            self.pairs = [old, new]
        else:
            self.pairs += old, new
        if len(self.pairs) > ENDS:
            self.places = {} if self.places is None else self.places
            for place in range(known, len(self.pairs)):
                self.places[<size_t>PyList_GET_ITEM(self.pairs, place)] = place
        self.changes += 1
        return new

    cdef note(self, container, Py_ssize_t start):
        if self.containers is None:
            self.containers, self.starts = [], []
        self.containers.append(container)
        self.starts.append(start)

    cdef walk(self, item, int depth):
        cdef Py_ssize_t place = 0
        cdef PyObject* key
        cdef PyObject* value
        cdef list parts = None
        if PyDict_Check(item):
            while PyDict_Next(item, &place, &key, &value):
                if not is_inert(value):
                    name, old = <object>key, <object>value
                    new = self.convert(old, depth - 1)
                    if new is not old:
                        PyDict_SetItem(item, name, new)
        elif PyList_Check(item):
            while place < PyList_GET_SIZE(item):
                if not is_inert(PyList_GET_ITEM(item, place)):
                    old = <object>PyList_GET_ITEM(item, place)
                    new = self.convert(old, depth - 1)
                    if new is not old:
                        put(item, place, new)
                place += 1
        elif PyTuple_Check(item):
            for place in range(PyTuple_GET_SIZE(item)):
                old = <object>PyTuple_GET_ITEM(item, place)
                new = self.convert(old, depth - 1)
                if new is not old:
                    parts = list(tuple.__iter__(item)) if parts is None else parts
                    parts[place] = new
            if parts is not None:
                return self.replaced(item, rebuilt(item, parts))
        else:
            for place, old in enumerate(list(item)):
                new = self.convert(old, depth - 1)
                if new is not old:
                    item[place] = new
        return item

    cdef convert_long(self, item, int depth):
        """The time for this is spread over the calls that are given the container."""
        cdef Py_ssize_t length = len_of(item), last = walked.get(id(item), 0)
        cdef Py_ssize_t before = self.changes, start = len(self.containers or ())
        cdef bint seen = length <= 2 * abs(last)
        if seen and last > 0 and not has_arrays_at_an_end(item, depth):
            return item
        if len(walked) > 4 * LONG:
            walked.clear()
        result = self.walk(item, depth)
        walked[id(item)] = length
        if self.changes == before:
            return result
        if seen and result is item:
            # It comes again and again, so it keeps its ndarrays.
            if self.containers:
                del self.containers[start:], self.starts[start:]
        else:
            walked[id(item)] = -length
            self.note(result, start)
        return result

    cdef count_holders(self):
        cdef Py_ssize_t n
        if self.containers:
            self.holders = [
                references(PyList_GET_ITEM(self.containers, n)) for n in range(len(self.containers))
            ]

    cdef undo(self, result, bint may_be_kept):
        if not self.containers:
            return
        cdef Py_ssize_t n = len(self.containers) - 1
        cdef PyObject* container
        cdef list restored = []
        while n >= 0:
            container = PyList_GET_ITEM(self.containers, n)
            if may_be_kept and self.holders is not None:
                if references(container) - (container == <PyObject*>result) > self.holders[n]:
                    n = self.starts[n] - 1
                    continue
            restored.append(n)
            n -= 1
        for n in restored:
            self.restore(self.containers[n])

    cdef restore(self, container):
        # The callee may have moved the items.
        if PyDict_Check(container):
            for key, item in list(dict.items(container)):
                if self.original(item) is not item:
                    PyDict_SetItem(container, key, self.original(item))
        elif PyList_Check(container):
            for place, item in enumerate(list.copy(container)):
                if self.original(item) is not item:
                    put(container, place, self.original(item))
        elif traits_of(Py_TYPE(container)) & QUEUE:
            for place, item in enumerate(list(container)):
                if self.original(item) is not item:
                    container[place] = self.original(item)


cdef inline Py_ssize_t len_of(container) except -1:
    """With no call of a subclass's own method."""
    if PyTuple_Check(container):
        return PyTuple_GET_SIZE(container)
    if PyList_Check(container):
        return PyList_GET_SIZE(container)
    return PyDict_Size(container) if PyDict_Check(container) else len(container)


cdef put(items, Py_ssize_t place, item):
    Py_INCREF(item)
    PyList_SetItem(items, place, item)


cdef rebuilt(old, list parts):
    if type(old) is tuple:
        return tuple(parts)
    try:
        new = tuple.__new__(type(old), parts)
    except TypeError:
        # A named tuple that is written in C.
        return type(old)(parts)
    if hasattr(old, "__dict__"):
        new.__dict__.update(old.__dict__)
    return new


cdef bint has_arrays_at_an_end(container, int depth) except -1:
    """Whether one of the first or the last few items is an afjit array, or has one at an end."""
    cdef Py_ssize_t count = ENDS if len_of(container) > LONG else 1
    if PyDict_Check(container):
        found = dict.values(container)
    elif type(container) is list or type(container) is tuple:
        found = container
    else:
        found = list(container) if len_of(container) <= LONG else container
    for end in (iter(found), reversed(found)):
        for _ in range(count):
            item = next(end, None)
            if is_array(item):
                return True
            if depth and is_container(item) and has_arrays_at_an_end(item, depth - 1):
                return True
    return False


cdef received(PyObject* result, Handover handover, bint adopting, int depth):
    """A result for the user's code: its own arrays again, and new ones for large ndarrays.

    What anything else refers to stays as it is, so no program can see an identity change.
    """
    cdef Py_ssize_t place = 0
    cdef PyObject* key
    cdef PyObject* item
    if is_inert(result):
        return <object>result
    if handover is not None and handover.find(result) >= 0:
        return handover.original(<object>result)
    if references(result) != 1 or not (adopting or handover.pairs):
        return <object>result
    if Py_TYPE(<object>result) == <PyTypeObject*>ndarray:
        return adopt(<object>result) if adopting else <object>result
    if not depth or not is_container(<object>result) or len_of(<object>result) > FEW:
        return <object>result
    if PyDict_Check(<object>result):
        # A library's own kind of dict or list has methods that read the items.
        while type(<object>result) is dict and PyDict_Next(<object>result, &place, &key, &item):
            new = received(item, handover, adopting, depth - 1)
            if <PyObject*>new != item:
                PyDict_SetItem(<object>result, <object>key, new)
    elif type(<object>result) is list:
        for place in range(PyList_GET_SIZE(<object>result)):
            item = PyList_GET_ITEM(<object>result, place)
            new = received(item, handover, adopting, depth - 1)
            if <PyObject*>new != item:
                put(<object>result, place, new)
    elif type(<object>result) is tuple:
        for place in range(PyTuple_GET_SIZE(<object>result)):
            item = PyTuple_GET_ITEM(<object>result, place)
            new = received(item, handover, adopting, depth - 1)
            if <PyObject*>new != item:
                replace_in_tuple(<object>result, place, new)
    return <object>result


cdef adopt(array):
    if array.size < settings.host_below or not array.ndim or getweakrefcount(array):
        return array
    return values.over(array) if array.dtype.isnative and values.holdable(array) else array
