// Rust to be named. Tests find an instruction by the constant that it stores.
static mut SINK: u32 = 0;

#[inline(always)]
fn store(value: u32) {
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), value) }
}

trait Area {
    fn area(&self);
}

struct Grid<T>(T);

impl<T> Grid<T> {
    #[inline(never)]
    fn fill(&self) {
        store(0x5eed0001);
    }
}

impl<T> Area for Grid<T> {
    #[inline(never)]
    fn area(&self) {
        store(0x5eed0002);
    }
}

fn main() {
    let grid = Grid(std::env::args().count());
    grid.fill();
    grid.area();
}
