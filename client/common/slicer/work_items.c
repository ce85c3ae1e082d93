#include "common/slicer/work_items.h"

/* Helpers are static so that separately compiled parts link, but OpenCL 1.1 forbids that. */
const char work_items_head[] = "#if __OPENCL_C_VERSION__ >= 120\n"
			       "#define CLQ_HELPER static inline __attribute__((always_inline))\n"
			       "#else\n"
			       "#define CLQ_HELPER __attribute__((always_inline))\n"
			       "#endif\n";

const char work_items_tail[] =
	"#ifndef CLQ_LACK\n"
	"#define CLQ_LACK(clq_d) 0\n"
	"#endif\n"
	"CLQ_HELPER size_t clq_group_id(uint clq_d) {\n"
	"  CLQ_INDEX clq_g = CLQ_GROUP;\n"
	"  return clq_d == 0 ? clq_g % CLQ_GROUPS(0) :\n"
	"         clq_d == 1 ? clq_g / CLQ_GROUPS(0) % CLQ_GROUPS(1) :\n"
	"         clq_d == 2 ? clq_g / CLQ_GROUPS(0) / CLQ_GROUPS(1) : 0;\n"
	"}\n"
	"CLQ_HELPER size_t clq_num_groups(uint clq_d) { return CLQ_GROUPS(clq_d); }\n"
	"CLQ_HELPER size_t clq_global_size(uint clq_d)\n"
	"{ return clq_num_groups(clq_d) * CLQ_LOCAL(clq_d) - CLQ_LACK(clq_d); }\n"
	"CLQ_HELPER size_t clq_global_offset(uint clq_d) { return CLQ_ORIGIN(clq_d); }\n"
	"CLQ_HELPER size_t clq_place(uint clq_d)\n"
	"{ return clq_group_id(clq_d) * CLQ_LOCAL(clq_d) + (clq_d < 3 ? get_local_id(clq_d) : 0); }\n"
	"CLQ_HELPER size_t clq_global_id(uint clq_d) { return CLQ_ORIGIN(clq_d) + clq_place(clq_d); }\n"
	"CLQ_HELPER size_t clq_global_linear_id(void) {\n"
	"  return (clq_place(2) * clq_global_size(1) + clq_place(1)) * clq_global_size(0) +\n"
	"         clq_place(0);\n"
	"}\n"
	"CLQ_HELPER uint clq_work_dim(void) { return CLQ_RANK; }\n"
	"#define get_group_id clq_group_id\n"
	"#define get_num_groups clq_num_groups\n"
	"#define get_global_size clq_global_size\n"
	"#define get_global_id clq_global_id\n"
	"#define get_global_offset clq_global_offset\n"
	"#define get_work_dim clq_work_dim\n"
	"#if __OPENCL_C_VERSION__ >= 200\n"
	"#define get_global_linear_id clq_global_linear_id\n"
	"#endif\n";

/*
 * The `#if` is true where the macro is no longer ours. The source's own definition may be sound, as
 * when it is made of other work-item functions. So a variable hides the driver's function, and the
 * call fails to compile only if it would have reached that.
 */
#define CHECK(name, argument)                                                                      \
	"#define clq_" name " 1\n"                                                                 \
	"#if !get_" name "\n"                                                                      \
	"#undef clq_" name "\n"                                                                    \
	"CLQ_HELPER size_t clq_check_" name "(void)\n"                                             \
	"{ int get_" name " = 0; return get_" name "(" argument "); }\n"                           \
	"#endif\n"                                                                                 \
	"#undef clq_" name "\n"

/* clang-format off */
const char work_items_check[] =
	"\n"
	CHECK("group_id", "0")
	CHECK("num_groups", "0")
	CHECK("global_size", "0")
	CHECK("global_id", "0")
	CHECK("global_offset", "0")
	CHECK("work_dim", "")
	"#if __OPENCL_C_VERSION__ >= 200\n"
	CHECK("global_linear_id", "")
	"#endif\n";
/* clang-format on */
