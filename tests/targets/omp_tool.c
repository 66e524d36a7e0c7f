/* An OMPT tool that gives each thread, region and task a number of its own kind. */
#include <omp-tools.h>

static void on_thread(ompt_thread_t kind, ompt_data_t *thread)
{
	thread->value = 0x100 + (uint64_t)kind;
}

static void on_region(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *region,
		      unsigned size, int flags, const void *code)
{
	(void)task, (void)frame, (void)flags, (void)code;
	region->value = 0x200 + size;
}

static void on_task(ompt_data_t *parent, const ompt_frame_t *frame, ompt_data_t *task, int flags,
		    int has_dependences, const void *code)
{
	(void)parent, (void)frame, (void)flags, (void)has_dependences, (void)code;
	task->value = 0x300;
}

static int start(ompt_function_lookup_t find, int device, ompt_data_t *tool)
{
	ompt_set_callback_t set = (ompt_set_callback_t)find("ompt_set_callback");

	(void)device, (void)tool;
	set(ompt_callback_thread_begin, (ompt_callback_t)on_thread);
	set(ompt_callback_parallel_begin, (ompt_callback_t)on_region);
	set(ompt_callback_task_create, (ompt_callback_t)on_task);
	return 1;
}

static void stop(ompt_data_t *tool)
{
	(void)tool;
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime);

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
	static ompt_start_tool_result_t result = { start, stop };

	(void)version, (void)runtime;
	return &result;
}
