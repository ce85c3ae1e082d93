/*
 * Three f16 convolution layers with ReLU, as one chain: only the last layer's output leaves the
 * device. The result is compared with the same layers in float on the host.
 */
#include <clq.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define LAYERS 3
#define CHANNELS 16
#define SIDE 32
#define TAPS 3

/* f16 is stored as its 16 bits, so that any compiler will do. */
typedef uint16_t image[CHANNELS][SIDE][SIDE];
typedef uint16_t filters[CHANNELS][CHANNELS][TAPS][TAPS];

struct network {
	image activations[LAYERS + 1];
	filters weights[LAYERS];
};

static float from_f16(uint16_t bits)
{
	int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
	float size =
		ldexpf((float)(exponent ? 2 * (fraction + 0x400) : 4 * fraction), exponent - 26);

	return bits & 0x8000 ? -size : size;
}

/* Random signs, and sizes from 1/16 to 1/4. */
static void randomize(void *memory, size_t bytes)
{
	static uint32_t state = 1;

	for (size_t i = 0; i < bytes / sizeof(uint16_t); i++) {
		state = state * 1664525 + 1013904223;
		((uint16_t *)memory)[i] = (uint16_t)(0x2c00 + (state >> 16 & 0x87ff));
	}
}

/* The tensor that starts at `at` in the buffer. */
static struct clq_tensor view(struct clq_buffer *buffer, const void *at, int64_t count,
			      int64_t side)
{
	struct clq_tensor tensor =
		clq_tensor_dense(CLQ_F16, 4, (int64_t[]){ count, CHANNELS, side, side });

	tensor.buffer = buffer;
	tensor.offset = (const uint16_t *)at - (const uint16_t *)clq_buffer_data(buffer);
	return tensor;
}

static int layers_run(struct clq_conn *conn, struct clq_buffer *buffer, struct clq_error *err)
{
	const struct network *net = clq_buffer_data(buffer);
	struct clq_job_info info = { .size = sizeof(info) };
	struct clq_conv_desc layers[LAYERS];
	struct clq_link links[LAYERS];
	struct clq_job *job;

	for (int i = 0; i < LAYERS; i++) {
		layers[i] = (struct clq_conv_desc){
			.size = sizeof(layers[i]),
			.flags = CLQ_CONV_PAD_SAME | CLQ_CONV_RELU,
			.x = view(buffer, net->activations[i], 1, SIDE),
			.w = view(buffer, net->weights[i], CHANNELS, TAPS),
			.out = view(buffer, net->activations[i + 1], 1, SIDE),
		};
		links[i] = (struct clq_link){ .op = CLQ_OP_CONV,
					      .flags = i + 1 < LAYERS ? CLQ_LINK_INTERMEDIATE : 0,
					      .desc = &layers[i] };
	}
	if (clq_submit_chain(conn, links, LAYERS, 1, NULL, &job, err) || clq_job_wait(job, -1, err))
		return err->code;
	clq_job_info(job, &info);
	printf("layer bytes: %zu\ndownloaded bytes: %" PRIu64 "\n", sizeof(image),
	       info.downloaded_bytes);
	return 0;
}

/* On the host, each layer has a border of zeros. */
static float host[LAYERS + 1][CHANNELS][SIDE + TAPS - 1][SIDE + TAPS - 1];

static float host_value(const struct network *net, int layer, int channel, int y, int x)
{
	float sum = 0;

	if (layer == 0)
		return from_f16(net->activations[0][channel][y][x]);
	for (int from = 0; from < CHANNELS; from++)
		for (int dy = 0; dy < TAPS; dy++)
			for (int dx = 0; dx < TAPS; dx++)
				sum += from_f16(net->weights[layer - 1][channel][from][dy][dx]) *
				       host[layer - 1][from][y + dy][x + dx];
	return fmaxf(sum, 0);
}

static void host_compare(const struct network *net)
{
	float largest = 0, worst = 0;

	for (int layer = 0; layer <= LAYERS; layer++)
		for (int i = 0; i < CHANNELS * SIDE * SIDE; i++) {
			int channel = i / (SIDE * SIDE), y = i / SIDE % SIDE, x = i % SIDE;
			float value = host_value(net, layer, channel, y, x);

			host[layer][channel][y + TAPS / 2][x + TAPS / 2] = value;
			if (layer < LAYERS)
				continue;
			largest = fmaxf(largest, value);
			worst = fmaxf(
				worst,
				fabsf(from_f16(net->activations[layer][channel][y][x]) - value));
		}
	printf("largest output: %.3f\nlargest error: %.1e\n", largest, worst);
}

static int run(struct clq_conn *conn, struct clq_error *err)
{
	struct clq_buffer *buffer;
	struct network *net;
	int rc = clq_buffer_create(conn, sizeof(*net), &buffer, err);

	if (rc)
		return rc;
	net = clq_buffer_data(buffer);
	randomize(net->activations[0], sizeof(image));
	randomize(net->weights, sizeof(net->weights));
	rc = layers_run(conn, buffer, err);
	if (!rc)
		host_compare(net);
	return rc;
}

int main(void)
{
	struct clq_conn *conn;
	struct clq_error err;
	int failed = clq_connect(NULL, &conn, &err) || run(conn, &err);

	if (failed)
		fprintf(stderr, "conv_stack: %s\n", err.message);
	clq_disconnect(conn);
	return failed;
}
