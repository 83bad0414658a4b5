// Built into bundle_test with an include folder, macros, fast math and ignored bounds.
import arithmetic;

[shader("compute")] [numthreads(1, 1, 1)]
void scale(RWStructuredBuffer<float> y) { y[0] = multiply_add(GAIN, y[0], ON); }
