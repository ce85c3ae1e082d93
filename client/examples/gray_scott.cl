/*
 * Gray-Scott reaction-diffusion on a periodic grid. fields is 2 x height x width x (u, v): each
 * step reads one plane and writes the other, so after an even count the result is in the first.
 *
 *   clq run gray_scott.cl react --global WIDTH,HEIGHT --steps 1000 --lockstep \
 *       inout:fields.npy:result.npy f32:0.04 f32:0.06
 */
size_t neighbour(int right, int down)
{
	size_t width = get_global_size(0), height = get_global_size(1);

	return (get_global_id(1) + height + down) % height * width +
	       (get_global_id(0) + width + right) % width;
}

__kernel void react(ulong first_step, ulong end_step, __global float2 *fields, float feed,
		    float kill)
{
	size_t cells = get_global_size(0) * get_global_size(1);

	for (ulong step = first_step; step < end_step; step++) {
		__global const float2 *old = fields + step % 2 * cells;
		float2 here = old[neighbour(0, 0)];
		float2 around = old[neighbour(-1, 0)] + old[neighbour(1, 0)] +
				old[neighbour(0, -1)] + old[neighbour(0, 1)];
		float made = here.x * here.y * here.y;
		float2 reaction =
			(float2)(feed * (1 - here.x) - made, made - (feed + kill) * here.y);

		fields[(step + 1) % 2 * cells + neighbour(0, 0)] =
			here + (float2)(0.16f, 0.08f) * (around - 4 * here) + reaction;
	}
}
