#include "cli/command.h"
#include "cli/guess.h"
#include "cli/interrupt.h"
#include "cli/screen.h"

#include <errno.h>
#include <string.h>

#define COMMON_OPTIONS (TAKES(SOCKET) | TAKES(HELP))

static const struct command *const commands[] = {
	&command_gemm,	 &command_conv,	     &command_reduce, &command_run_kernel, &command_devices,
	&command_jobs,	 &command_top,	     &command_cancel, &command_pause,	   &command_resume,
	&command_reload, &command_calibrate, &command_doctor, &command_trace,	   &command_metrics,
	&command_bench,	 &command_demo,
};

static void overview_print(void)
{
	puts("Usage: clq COMMAND [OPTION...]\n\n"
	     "Runs long computations on a GPU in slices too short to trip its watchdog.\n\n"
	     "Commands:");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-11s%s\n", commands[i]->name, commands[i]->summary);
	puts("\nOptions:");
	args_print_help(stdout, COMMON_OPTIONS | TAKES(VERSION));
	printf("\nExample:\n  %s\n\n"
	       "`clq COMMAND --help` tells more. The exit status is 0 when done, 1 if the job\n"
	       "failed or was cancelled, 2 for bad usage or input, and 3 with no daemon.\n",
	       commands[0]->example);
}

static void help_print(const struct command *command)
{
	printf("Usage: clq %s%s%s [OPTION...]\n\n%s.\n", command->name,
	       command->operands ? " " : "", command->operands ? command->operands : "",
	       command->summary);
	if (command->details)
		printf("\n%s\n", command->details);
	puts("\nOptions:");
	args_print_help(stdout, command->options | COMMON_OPTIONS);
	printf("\nExample:\n  %s\n", command->example);
}

static int command_find(const char *name, const struct command **command, struct clq_error *err)
{
	struct guess guess = { .typed = name };

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		*command = commands[i];
		if (strcmp(name, commands[i]->name) == 0)
			return 0;
		guess_consider(&guess, commands[i]->name);
	}
	if (guess.best)
		return fail(err, CLQ_EINVAL, "unknown command \"%s\"; did you mean %s?", name,
			    guess.best);
	return fail(err, CLQ_EINVAL, "unknown command \"%s\"; `clq --help` lists them", name);
}

static int operands_check(const struct command *command, const struct args *args,
			  struct clq_error *err)
{
	int wanted = 0;

	for (const char *word = command->operands; word; word = strchr(word + 1, ' '))
		wanted++;
	/* A last word such as [ARG...] stands for any number. */
	if (wanted && strstr(command->operands, "...]"))
		wanted--;
	else if (args->operand_count > wanted)
		return fail(err, CLQ_EINVAL, "%s takes %s, so \"%s\" is one too many",
			    command->name, wanted ? command->operands : "only options",
			    args->operands[wanted]);
	if (args->operand_count < wanted)
		return fail(err, CLQ_EINVAL, "%s needs %s, as in: %s", command->name,
			    command->operands, command->example);
	return 0;
}

static const char *operand_take(struct args *args)
{
	if (args->operand_count == 0)
		return NULL;
	args->operand_count--;
	return *args->operands++;
}

static int dispatch(struct args *args, struct clq_error *err)
{
	const char *name = operand_take(args);
	const struct command *command;

	if (args->values[OPT_VERSION]) {
		printf("clq %s\n", clq_version());
		return 0;
	}
	if (name && strcmp(name, "help") == 0) {
		args->values[OPT_HELP] = "";
		name = operand_take(args);
	}
	if (!name && !args->values[OPT_HELP])
		return fail(err, CLQ_EINVAL, "no command was given; `clq --help` lists them");
	if (!name) {
		overview_print();
		return 0;
	}
	if (command_find(name, &command, err))
		return err->code;
	if (args->values[OPT_HELP]) {
		help_print(command);
		return 0;
	}
	if (args_check(args, name, command->options | COMMON_OPTIONS, err) ||
	    operands_check(command, args, err))
		return err->code;
	return command->run(args, err);
}

int main(int argc, char **argv)
{
	struct clq_error err;
	struct args args;
	int rc;

	/* Messages are written a character at a time, and should not mix with another command's. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	screen_init();
	interrupt_init();
	rc = args_parse(&args, argc, argv, &err);
	if (!rc)
		rc = dispatch(&args, &err);
	if ((fflush(stdout) || ferror(stdout)) && !rc)
		rc = fail(&err, CLQ_ESYSTEM, "standard output: cannot write: %s", strerror(errno));
	if (rc)
		screen_alert(stderr, ALERT_ERROR, "clq: %s", err.message);
	return (int)failure_status(rc);
}
