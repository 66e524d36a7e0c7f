/* Cells that several tables have. `thread` and `lane` may be NULL. */
#pragma once

#include "analyze/table.h"

/* Each is followed by y and z. */
enum coordinate { GROUP_X = 0, ITEM_X = 3, GLOBAL_X = 6 };

struct cell work_item_cell(const struct thread *thread, const struct lane *lane,
			   enum coordinate coordinate);
struct cell kernel_id_cell(const struct part *part, const struct thread *thread);
