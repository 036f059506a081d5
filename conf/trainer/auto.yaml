accelerator: auto # a CUDA GPU where there is one that works
