//! Picks items without a branch for each, which the processor would often guess wrong.

/// How many items [`passing`] looks at.
pub(crate) const WIDTH: usize = u64::BITS as usize;

/// The places of the items that pass, among the first [`WIDTH`].
#[inline(always)]
pub(crate) fn passing<T>(items: &[T], test: impl Fn(&T) -> bool) -> Ones {
    let mut flags = [0_u8; WIDTH];
    flags.iter_mut().zip(items).for_each(|(flag, item)| *flag = test(item).into());
    // The product gathers the low bits of eight bytes in its top byte.
    let packed = |eight: &[u8; 8]| {
        (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    Ones(u64::from_le_bytes(std::array::from_fn(|at| packed(&flags.as_chunks().0[at]))))
}

/// The places of all items that pass.
#[inline(always)]
pub(crate) fn for_each_passing<T>(
    items: &[T],
    test: impl Fn(&T) -> bool,
    mut each: impl FnMut(usize),
) {
    for start in (0..items.len()).step_by(WIDTH) {
        passing(&items[start..], &test).for_each(|place| each(start + place));
    }
}

/// The places of the bits that are set, from the lowest.
pub(crate) struct Ones(pub u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let place = std::num::NonZero::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(place as usize)
    }
}
