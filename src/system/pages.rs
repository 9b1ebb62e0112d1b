//! The pages under a large block of memory.

/// Asks for large pages, where the system gives them only on request. Call it before the memory is first written.
/// Supplying small ones and taking them back takes longer than a GPU does to fill them.
pub fn prefer_huge_pages<T>(memory: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        let (start, bytes) = (memory.as_mut_ptr().cast::<u8>(), size_of_val(memory));
        let skipped = start.align_offset(2 << 20).min(bytes);
        // SAFETY: the range is within the memory, which is ours, and this advice changes no contents.
        let _ = unsafe {
            rustix::mm::madvise(start.add(skipped).cast(), bytes - skipped, rustix::mm::Advice::LinuxHugepage)
        };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = memory;
}
