# Nothing calls this module in C.
