"""Two kernels with every shape compiled in, as production libraries write them, and faults to plant in them."""
