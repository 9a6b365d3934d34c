// Closures, generics and formatting, for single-stepping from the trap on.
use std::collections::BTreeMap;

extern "C" {
    fn raise(signal: i32) -> i32;
}

#[inline(never)]
fn describe(sizes: &[usize], each: &dyn Fn(usize) -> String) -> BTreeMap<String, usize> {
    sizes.iter().map(|&size| (each(size), size)).collect()
}

fn main() {
    let sizes = [std::env::args().count() + 3, 2, 7];
    unsafe { raise(5) };
    let names = describe(&sizes, &|size| format!("square {:>4} {:?}", size * size, Some(size)));
    assert_eq!(names.len(), 3);
}
