/* One operand's accesses. source_operand has defined NAME_stored, its type in memory; NAME_value,
 * its arithmetic type; and NAME_widen and NAME_narrow, which convert between the two. */
INLINE NAMED(value) NAMED(load)(const GLOBAL NAMED(stored) * elements, long index)
{
    return NAMED(widen)(elements[index]);
}

INLINE void NAMED(store)(GLOBAL NAMED(stored) * elements, long index, NAMED(value) value)
{
    elements[index] = NAMED(narrow)(value);
}
