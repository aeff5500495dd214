"""The stand-in libcuda.so.1, driven as a program for CUDA's driver would."""
