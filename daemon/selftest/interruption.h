// Lets the self-test finish its step and clean up when it is told to stop.
#pragma once

namespace accelslice::selftest {

// Keeps SIGINT, SIGTERM, SIGHUP and SIGQUIT pending, and turns SIGPIPE into a failed write. Call it
// before any thread starts. Workers inherit this, so Ctrl-C, which reaches them too, does not end
// one in the middle of a change.
void DeferStopSignals();

bool StopSignalIsPending();

}  // namespace accelslice::selftest
