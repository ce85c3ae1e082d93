/* Builds a user's kernel for its range, in work-groups of a size that the kernel allows. */
#include "common/base/arith.h"
#include "common/base/error.h"
#include "common/slicer/work_items.h"
#include "ops/run/code.h"
#include "ops/run/head.h"
#include "ops/run/package.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_LOCAL_SIZE 64

#define SIZES "%" PRIu64 "x%" PRIu64 "x%" PRIu64

struct user_code *user_code_create(const struct user_kernel *kernel)
{
	const struct package *package = (const struct package *)kernel;
	size_t text_bytes = strlen(package->text) + 1;
	struct user_code *code = calloc(1, sizeof(*code) + text_bytes);

	if (!code)
		return NULL;
	memcpy(code->name, package->wire.kernel, sizeof(code->name));
	memcpy(code->file_name, package->wire.file_name, sizeof(code->file_name));
	memcpy(code->text, package->text, text_bytes);
	code->given = package->given;
	return code;
}

bool user_code_serves(const struct user_code *code, const struct user_kernel *kernel)
{
	const struct package *package = (const struct package *)kernel;
	const struct ndrange *a = &code->given, *b = &package->given;

	return a->rank == b->rank && memcmp(a->global, b->global, sizeof(a->global)) == 0 &&
	       memcmp(a->local, b->local, sizeof(a->local)) == 0 &&
	       strcmp(code->name, package->wire.kernel) == 0 &&
	       strcmp(code->file_name, package->wire.file_name) == 0 &&
	       strcmp(code->text, package->text) == 0;
}

bool user_code_includes(const struct user_code *code)
{
	return code->includes;
}

static int text_build(struct user_code *code, const char *text, const char *check,
		      const struct compiler *compiler, struct clq_error *err)
{
	char *sliced = ndrange_source(&code->range, &code->grid, text, code->file_name), *source;
	int rc;

	if (!sliced || asprintf(&source, "%s%s", sliced, check) < 0)
		source = NULL;
	rc = source ? compiler->build(compiler->context, source, code->name, &code->facts, err)
		    : error_set(err, CLQ_ENOMEM, "no memory for the kernel's source");
	free(source);
	free(sliced);
	return rc;
}

/* Finds whether a text that failed to build is at fault by itself, or only failed the check. */
static int failure_explain(struct user_code *code, const struct compiler *compiler,
			   struct clq_error *err)
{
	int rc = text_build(code, code->text, "", compiler, err);

	if (rc == CLQ_EBUILD)
		return error_set(err, rc, "%s does not compile", code->file_name);
	return rc ? rc
		  : error_set(
			    err, CLQ_EBUILD,
			    "%s undefines or wraps get_global_id or one of its kin, which clq must "
			    "define to slice it; give your own macro another name",
			    code->file_name);
}

/* If the guarded text does not build, the user's own text decides. */
static int code_compile(struct user_code *code, const struct device_caps *caps,
			const struct compiler *compiler, struct clq_error *err)
{
	const char *names = code->facts.kernel_names;
	char *guarded = caps->no_guards ? NULL : head_guard(code->text, code->name);
	int rc;

	code->grid = ndrange_grid(&code->range, caps->compute_units, caps->is_cpu);
	rc = guarded ? text_build(code, guarded, work_items_check, compiler, err) : CLQ_EBUILD;
	free(guarded);
	code->can_warm_up = rc == 0;
	if (rc == CLQ_EBUILD)
		rc = text_build(code, code->text, work_items_check, compiler, err);
	if (rc == CLQ_EBUILD)
		rc = failure_explain(code, compiler, err);
	if (rc == CLQ_EINVAL)
		return error_set(err, rc, "%s has no kernel \"%s\"; it has: %s", code->file_name,
				 code->name, *names ? names : "none");
	return rc;
}

/* Completes the range as it was given, now that the kernel's own limits are known. */
static int range_fit(struct ndrange *range, const struct kernel_facts *facts, uint64_t usual_items,
		     struct clq_error *err)
{
	const uint64_t *required = facts->required_local, *global = range->global;
	uint64_t *local = range->local;
	bool is_given = *local;

	ndrange_complete(range, MAX(MIN(usual_items, facts->most_items), 1));
	if (*required && is_given && memcmp(local, required, sizeof(range->local)) != 0)
		return error_set(err, CLQ_EINVAL,
				 "the kernel requires work-groups of " SIZES ", not " SIZES
				 "; give no local size",
				 required[0], required[1], required[2], local[0], local[1],
				 local[2]);
	for (int i = 0; *required && i < NDRANGE_AXES; i++) {
		if (!required[i] || global[i] % required[i])
			return error_set(err, CLQ_EINVAL,
					 "the kernel requires work-groups of " SIZES
					 ", which do not divide the global size " SIZES,
					 required[0], required[1], required[2], global[0],
					 global[1], global[2]);
		local[i] = required[i];
	}
	if (local[0] * local[1] * local[2] > facts->most_items)
		return error_set(err, CLQ_EINVAL,
				 "a work-group of %" PRIu64
				 " items is over this kernel's limit of %" PRIu64,
				 local[0] * local[1] * local[2], facts->most_items);
	return 0;
}

/* The local size is part of the source, so a kernel that needs another is built twice. */
static int code_fit(struct user_code *code, const struct device_caps *caps,
		    const struct compiler *compiler, struct clq_error *err)
{
	uint64_t usual_items = MIN(caps->max_local_size, USUAL_LOCAL_SIZE);
	struct ndrange fitted = code->range = code->given;
	int rc;

	ndrange_complete(&code->range, usual_items);
	rc = code_compile(code, caps, compiler, err);
	if (!rc)
		rc = range_fit(&fitted, &code->facts, usual_items, err);
	if (rc || memcmp(fitted.local, code->range.local, sizeof(fitted.local)) == 0)
		return rc;
	code->range = fitted;
	return code_compile(code, caps, compiler, err);
}

int user_code_build(struct user_code *code, const struct device_caps *caps,
		    const struct compiler *compiler, struct clq_error *err)
{
	int rc = code_fit(code, caps, compiler, err);

	if (rc)
		return rc;
	code->includes = text_includes(code->text);
	head_copy_types(code->text, code->name, &code->facts);
	types_find(code->text, &code->facts, compiler, code->types);
	return 0;
}
