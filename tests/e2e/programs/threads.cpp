// Shares one connection among threads, from C++. Run with a scenario's name; silence is success.
#include <clq.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <poll.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define REQUIRE(condition) require(condition, #condition, __LINE__)

using Job = std::unique_ptr<clq_job, decltype(&clq_job_destroy)>;

static clq_conn *conn;
static thread_local clq_error err;

static void require(bool holds, const char *condition, int line)
{
	if (holds)
		return;
	std::fprintf(stderr, "line %d: %s (last error: %s)\n", line, condition, err.message);
	std::_Exit(1);
}

static clq_reduce_desc sum_of(int64_t count)
{
	clq_reduce_desc desc = {};

	desc.size = sizeof(desc);
	desc.x = clq_tensor_dense(CLQ_F32, 1, &count);
	desc.out = clq_tensor_dense(CLQ_F32, 0, nullptr);
	return desc;
}

static struct clq_job_info info_of(const Job &job)
{
	struct clq_job_info info = {};

	info.size = sizeof(info);
	clq_job_info(job.get(), &info);
	return info;
}

// Sums 100 copies of value, from a buffer that is destroyed while the job runs.
static Job sum_submit(float value, float *out)
{
	clq_reduce_desc desc = sum_of(100);
	clq_job *job;

	REQUIRE(clq_buffer_create(conn, 100 * sizeof(float), &desc.x.buffer, &err) == 0);
	for (int i = 0; i < 100; i++)
		static_cast<float *>(clq_buffer_data(desc.x.buffer))[i] = value;
	clq_buffer_keep(desc.x.buffer);
	desc.out.data = out;
	REQUIRE(clq_submit_reduce(conn, &desc, nullptr, &job, &err) == 0);
	clq_buffer_destroy(desc.x.buffer);
	return Job(job, clq_job_destroy);
}

static void sum_check(int value)
{
	float sum = -1;

	REQUIRE(clq_job_wait(sum_submit(static_cast<float>(value), &sum).get(), -1, &err) == 0);
	REQUIRE(sum == static_cast<float>(100 * value));
}

static Job endless_submit()
{
	clq_reduce_desc desc = sum_of(100);
	clq_link link = { CLQ_OP_REDUCE, 0, &desc };
	clq_job *job;

	REQUIRE(clq_buffer_create(conn, 101 * sizeof(float), &desc.x.buffer, &err) == 0);
	desc.out.buffer = desc.x.buffer;
	desc.out.offset = 100;
	REQUIRE(clq_submit_chain(conn, &link, 1, UINT64_C(1) << 40, nullptr, &job, &err) == 0);
	return Job(job, clq_job_destroy);
}

static bool daemon_has_jobs()
{
	char *text;

	REQUIRE(clq_query(conn, "jobs", &text, &err) == 0);
	bool any = std::string(text).find('{') != std::string::npos;

	std::free(text);
	return any;
}

template <typename Body> static void in_threads(int count, Body body)
{
	std::vector<std::thread> threads;

	for (int i = 0; i < count; i++)
		threads.emplace_back(body, i);
	for (std::thread &thread : threads)
		thread.join();
}

static void pause_briefly()
{
	std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

// Thread 0 is an event loop, and the rest block.
static void crowd()
{
	in_threads(8, [](int thread) {
		for (int i = 0; i < 100; i++) {
			float sum = -1;

			if (thread) {
				sum_check(thread * 1000 + i);
				continue;
			}
			Job job = sum_submit(static_cast<float>(i), &sum);
			pollfd news = { clq_fd(conn), POLLIN, 0 };

			while (info_of(job).state < CLQ_JOB_DONE)
				REQUIRE(poll(&news, 1, -1) == 1 && clq_dispatch(conn, &err) == 0);
			REQUIRE(sum == static_cast<float>(100 * i));
		}
	});
}

// Threads that wait for ever hold nobody up, and all of them hear of the end.
static void cancel()
{
	Job job = endless_submit();

	in_threads(4, [&](int thread) {
		if (thread) {
			REQUIRE(clq_job_wait(job.get(), -1, &err) == CLQ_ECANCELLED);
			return;
		}
		pause_briefly();
		sum_check(1);
		REQUIRE(daemon_has_jobs());
		REQUIRE(clq_job_wait(job.get(), 30, &err) == CLQ_ETIMEDOUT);
		REQUIRE(clq_job_cancel(job.get(), &err) == 0);
	});
}

// A signal ends a timed wait, whether the thread polls the socket or waits behind one that does.
static void interrupt()
{
	Job job = endless_submit();
	std::atomic<int> returned(0);
	auto wait = [&] {
		REQUIRE(clq_job_wait(job.get(), 1 << 30, &err) == CLQ_ETIMEDOUT);
		returned++;
	};

	std::signal(SIGUSR1, [](int) {});
	std::thread waiters[] = { std::thread(wait), std::thread(wait), std::thread(wait) };

	for (int done = 0; done < 3; done++) {
		while (returned == done) {
			pause_briefly();
			pthread_kill(waiters[2 - done].native_handle(), SIGUSR1);
		}
		waiters[2 - done].join();
	}
}

static void child_run(const Job &inherited)
{
	clq_reduce_desc desc = sum_of(0);
	clq_buffer *buffer;
	clq_job *job;
	char *text;

	REQUIRE(clq_job_wait(inherited.get(), -1, &err) == CLQ_EINVAL);
	REQUIRE(std::string(err.message).find("fork") != std::string::npos);
	REQUIRE(clq_job_cancel(inherited.get(), &err) == CLQ_EINVAL);
	REQUIRE(info_of(inherited).state == CLQ_JOB_FAILED);
	REQUIRE(clq_submit_reduce(conn, &desc, nullptr, &job, &err) == CLQ_EINVAL);
	REQUIRE(clq_buffer_create(conn, 1, &buffer, &err) == CLQ_EINVAL);
	REQUIRE(clq_query(conn, "jobs", &text, &err) == CLQ_EINVAL);
	REQUIRE(clq_dispatch(conn, &err) == CLQ_EINVAL);
	clq_job_destroy(inherited.get());
	clq_disconnect(conn);
	REQUIRE(clq_connect(nullptr, &conn, &err) == 0);
	sum_check(2);
	std::_Exit(0);
}

// A child cannot disturb its parent's job, even if it is forked while a thread waits for that.
static void fork_child()
{
	Job job = endless_submit();
	std::thread waiter([&] { REQUIRE(clq_job_wait(job.get(), -1, &err) == CLQ_ECANCELLED); });

	for (int i = 0; i < 5; i++) {
		pid_t child = fork();
		int status;

		if (child == 0)
			child_run(job);
		REQUIRE(waitpid(child, &status, 0) == child && status == 0);
	}
	sum_check(3);
	REQUIRE(info_of(job).state < CLQ_JOB_DONE && info_of(job).retries == 0);
	REQUIRE(clq_job_cancel(job.get(), &err) == 0);
	waiter.join();
}

// Disconnecting cancels the jobs although a child still holds the socket.
static void fork_holder()
{
	int lifeline[2];
	char byte;

	endless_submit().release();
	REQUIRE(daemon_has_jobs() && pipe(lifeline) == 0);
	if (fork() == 0) {
		close(lifeline[1]);
		std::_Exit(static_cast<int>(read(lifeline[0], &byte, 1)));
	}
	clq_disconnect(conn);
	REQUIRE(clq_connect(nullptr, &conn, &err) == 0);
	while (daemon_has_jobs())
		pause_briefly();
}

int main(int argc, char **argv)
{
	const std::map<std::string, void (*)()> scenarios = { { "crowd", crowd },
							      { "cancel", cancel },
							      { "interrupt", interrupt },
							      { "fork_child", fork_child },
							      { "fork_holder", fork_holder } };

	REQUIRE(argc == 2 && clq_connect(nullptr, &conn, &err) == 0);
	scenarios.at(argv[1])();
	clq_disconnect(conn);
}
