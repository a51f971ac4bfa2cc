// With logging off nothing is logged, but the platform's table would still link what prints it.
#include <executorch/runtime/platform/platform.h>

static void selbuild_no_log(et_timestamp_t, et_pal_log_level_t, const char*, const char*, size_t,
                            const char*, size_t) {}

#define et_pal_emit_log_message selbuild_no_log
