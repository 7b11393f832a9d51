#pragma once

namespace edgewise {

/// Sets a function that long CPU calls invoke every now and then, on the thread that called them.
/// If it throws, the call stops and throws the same, with its outputs unfinished. Null unsets it.
void set_interrupt_check(void (*check)());

}  // namespace edgewise
