// Spins until it is killed, in a function that is inlined.
static mut SINK: u32 = 0;

#[inline(always)]
fn step() {
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), SINK * SINK % 1000003 + 2) } // hot
}

#[inline(never)]
fn turn() {
    loop {
        step();
    }
}

fn main() {
    turn();
}
