/* OpenCL C that makes the work-item functions answer in a slice as in one launch of the range. */
#ifndef COMMON_SLICER_WORK_ITEMS_H
#define COMMON_SLICER_WORK_ITEMS_H

/*
 * This comes first, and defines CLQ_HELPER to open a function. The names in all such text begin
 * with clq_, as build options may define any other.
 */
extern const char work_items_head[];

/*
 * This comes last, just ahead of the kernel's source. The text between the two defines these, as
 * constants or not: CLQ_INDEX, an unsigned type; CLQ_RANK; CLQ_GROUP, the number of this work-group
 * in the whole range; and for an axis d, CLQ_GROUPS(d), CLQ_LOCAL(d) and CLQ_ORIGIN(d). If the
 * last group along an axis may be short, CLQ_LACK(d) says by how many items.
 */
extern const char work_items_tail[];

/* This follows the source, and fails the build if the source has got round those macros. */
extern const char work_items_check[];

#endif
