//! Philox4x32-10, the counter-based generator behind TensorFlow's random ops.

/// An endless stream of words, four for each value of the counter.
#[derive(Clone)]
pub(super) struct Philox {
    key: u64,
    counter: u128,
    block: [u32; 4],
    used: usize,
}

impl Philox {
    pub(super) fn new(seed: u64, seed2: u64) -> Philox {
        Philox { key: seed, counter: u128::from(seed2) << 64, block: [0; 4], used: 4 }
    }

    /// The stream that starts `blocks` blocks further on.
    pub(super) fn skipping(&self, blocks: u128) -> Philox {
        Philox { counter: self.counter.wrapping_add(blocks), used: 4, ..*self }
    }

    pub(super) fn word(&mut self) -> u32 {
        if self.used == 4 {
            (self.block, self.used) = (self.scramble(), 0);
            self.counter = self.counter.wrapping_add(1);
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    fn scramble(&self) -> [u32; 4] {
        let mut words = [0, 32, 64, 96].map(|shift| (self.counter >> shift) as u32);
        let mut key = [self.key as u32, (self.key >> 32) as u32];
        for _ in 0..10 {
            let (a, b) = (u64::from(words[0]) * 0xD251_1F53, u64::from(words[2]) * 0xCD9E_8D57);
            words = [
                (b >> 32) as u32 ^ words[1] ^ key[0],
                b as u32,
                (a >> 32) as u32 ^ words[3] ^ key[1],
                a as u32,
            ];
            key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        }
        words
    }
}
