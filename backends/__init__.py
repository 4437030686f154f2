"""The devices that run kernels, each behind `afjit.runtime.backend.Backend`."""
