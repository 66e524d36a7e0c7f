#include "lib/base/cancel.h"

_Atomic bool work_cancelled;
