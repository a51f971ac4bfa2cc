#undef ET_PRIM_OPS_SELECTIVE_BUILD
#ifndef EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD
#define EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD
#endif
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-function"
#endif
