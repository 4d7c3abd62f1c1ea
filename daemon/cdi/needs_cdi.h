// Which whole devices get a CDI name beside their device nodes. Pure.
#pragma once

#include "hal/container_edits.h"

namespace accelslice {

// Whether a reply to Allocate falls short of the edits. That reply still carries all that it can,
// for a runtime that ignores CDI names.
bool NeedsCdi(const ContainerEdits& edits);

}  // namespace accelslice
