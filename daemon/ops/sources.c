/* The kernel files, embedded by the assembler. #line keeps their names in build logs. */
#include "kernels/args.h"
#include "ops/kernel.h"

#define EMBED(symbol, path)                                                                        \
	extern const char(symbol)[];                                                               \
	__asm__(".pushsection .rodata\n"                                                           \
		".hidden " #symbol "\n.globl " #symbol "\n" #symbol ":\n"                          \
		".ascii \"#line 1 \\\"" path "\\\"\\n\"\n"                                         \
		".incbin \"kernels/" path "\"\n"                                                   \
		".byte 0\n"                                                                        \
		".popsection")

EMBED(text_args, "args.h");
EMBED(text_common, "common.cl");
EMBED(text_chains, "product/chains.cl");
EMBED(text_pack, "product/pack.cl");
EMBED(text_multiply_gpu, "product/multiply_gpu.cl");
EMBED(text_multiply_cpu, "product/multiply_cpu.cl");
EMBED(text_pipeline, "product/hopper/pipeline.cl");
EMBED(text_f16, "product/hopper/f16.cl");
EMBED(text_f32, "product/hopper/f32.cl");
EMBED(text_f64, "product/hopper/f64.cl");
EMBED(text_multiply_hopper, "product/hopper/multiply.cl");
EMBED(text_output, "product/output.cl");
EMBED(text_element, "product/element.cl");
EMBED(text_narrow, "product/narrow.cl");
EMBED(text_direct, "product/direct.cl");
EMBED(text_finish, "product/finish.cl");
EMBED(text_pad, "conv/pad.cl");
EMBED(text_offsets, "conv/offsets.cl");
EMBED(text_lanes, "reduce/lanes.cl");
EMBED(text_families, "reduce/families.cl");
EMBED(text_rows, "reduce/rows.cl");
EMBED(text_columns, "reduce/columns.cl");
EMBED(text_fold, "reduce/fold.cl");

#define SOURCE(symbol, name, args, arrays, ...)                                                    \
	const struct kernel_source symbol = {                                                      \
		name, sizeof(struct args), arrays, { text_args, text_common, __VA_ARGS__ }         \
	}

SOURCE(pack_source, "pack", pack_args, 2, text_pack);
SOURCE(multiply_gpu_source, "multiply", multiply_args, 4, text_chains, text_multiply_gpu);
SOURCE(multiply_cpu_source, "multiply", multiply_args, 4, text_chains, text_multiply_cpu);
SOURCE(multiply_f16_source, "multiply", multiply_args, 4, text_chains, text_pipeline, text_f16,
       text_multiply_hopper);
SOURCE(multiply_f32_source, "multiply", multiply_args, 4, text_chains, text_pipeline, text_f32,
       text_multiply_hopper);
SOURCE(multiply_f64_source, "multiply", multiply_args, 4, text_chains, text_pipeline, text_f64,
       text_multiply_hopper);
SOURCE(direct_source, "direct", direct_args, 6, text_chains, text_output, text_element,
       text_direct);
SOURCE(narrow_source, "narrow", narrow_args, 6, text_chains, text_output, text_element,
       text_narrow);
SOURCE(finish_source, "finish", finish_args, 4, text_output, text_finish);
SOURCE(pad_source, "pad", pad_args, 2, text_pad);
SOURCE(offsets_source, "offsets", offsets_args, 1, text_offsets);
SOURCE(reduce_rows_source, "reduce_rows", partial_args, 2, text_lanes, text_families, text_rows);
SOURCE(reduce_columns_source, "reduce_columns", partial_args, 2, text_lanes, text_families,
       text_columns);
SOURCE(reduce_fold_source, "reduce_fold", fold_args, 3, text_lanes, text_families, text_fold);
