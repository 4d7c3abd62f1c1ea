// What CDI adds for whole devices, beside a reply to Allocate. That reply still carries all that it
// can, for a runtime that ignores CDI names. Pure.
#pragma once

#include "hal/container_edits.h"

namespace accelslice {

// Whether the reply falls short of the edits in any way.
bool GainsFromCdi(const ContainerEdits& edits);

// Whether the devices may not work with the reply alone.
bool NeedsCdi(const ContainerEdits& edits);

// The edits of the spec that goes with the reply. They do not repeat it, because CDI would replace
// the pod's own mounts and variables, and the group that the host gives a node.
ContainerEdits BeyondAllocate(ContainerEdits edits);

}  // namespace accelslice
