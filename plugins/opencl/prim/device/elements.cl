/* Reads and writes elements: 16-bit floats, and the user's transform. */

FUNCTION prim_element prim_read(const prim_job *job, ulong index)
{
#if !HAS_INPUT
    return 0;
#elif INPUT_IS_FLOAT16
    return vload_half(index, (const __global half *)job->input);
#elif INPUT_IS_BFLOAT16
    return as_float((uint)job->input[index] << 16);
#else
    return job->input[index];
#endif
}

FUNCTION prim_value prim_value_at(const prim_job *job, ulong index)
{
    return prim_transform(prim_read(job, index), index);
}

FUNCTION void prim_write(const prim_job *job, ulong index, prim_value value)
{
#if OUTPUT_IS_FLOAT16
    vstore_half_rte((float)value, index, (__global half *)job->output);
#elif OUTPUT_IS_BFLOAT16
    /* To the nearest, ties to even. A NaN must not round into an infinity. */
    uint bits = as_uint((float)value);
    uint rounded = bits + 0x7fff + (bits >> 16 & 1);
    job->output[index] = (isnan((float)value) ? bits | 0x400000 : rounded) >> 16;
#else
    job->output[index] = value;
#endif
}
