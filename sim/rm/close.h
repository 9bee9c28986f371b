// SPDX-License-Identifier: MIT
/* Closing a file of the driver. */
#pragma once

#include "sim/rm/core/file.h"
#include "sim/rm/core/model.h"

/* Ends the file's mappings and events. Its clients go once no other file is registered to it. */
void drv_file_close(struct drv_model *model, struct drv_file *file);
