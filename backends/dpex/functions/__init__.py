"""Device functions, written once for a type `T`. `library` reads their source; nothing calls them.

Where OpenCL C has a function of the same name, its comments give the method.
"""
