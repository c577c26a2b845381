//! Philox4x32-10, the counter-based generator behind TensorFlow's random ops.

use std::hash::{BuildHasher, RandomState};

/// An endless stream of words, in blocks of four: one block for each value of the counter.
///
/// ```
/// use regraft_ops::random::Philox;
///
/// let mut stream = Philox::at(0, 0);
/// assert_eq!([stream.word(), stream.word()], [0x6627_E8D5, 0xE169_C58D]);
/// ```
#[derive(Clone, Debug)]
pub struct Philox {
    key: u64,
    counter: u128,
    block: [u32; 4],
    used: usize,
}

impl Philox {
    /// The stream of a key, from this block on.
    pub fn at(key: u64, counter: u128) -> Philox {
        Philox { key, counter, block: [0; 4], used: 4 }
    }

    /// The stream of a stateful op with these seeds. If both are zero, it is a fresh one each time.
    pub fn seeded(seed: i64, seed2: i64) -> Philox {
        let fresh = || RandomState::new().hash_one(0);
        let (key, high) =
            if (seed, seed2) == (0, 0) { (fresh(), fresh()) } else { (seed as u64, seed2 as u64) };
        Philox::at(key, u128::from(high) << 64)
    }

    /// The stream of a stateless op with this seed, which is scrambled since seeds tend to be alike.
    pub fn scrambled([low, high]: [i64; 2]) -> Philox {
        let mut mixer =
            Philox::at(0x0246_1E29_3EC8_F720, u128::from(high as u64) << 64 | u128::from(low as u64));
        Philox::at(mixer.long(), u128::from(mixer.long()) << 64)
    }

    /// The key, and the counter of the next block.
    pub fn position(&self) -> (u64, u128) {
        (self.key, self.counter)
    }

    /// All that [`Philox::resume`] needs to go on with the next word.
    pub fn state(&self) -> [u64; 4] {
        [self.key, self.counter as u64, (self.counter >> 64) as u64, self.used as u64]
    }

    /// The stream that had this [`state`](Philox::state).
    pub fn resume([key, low, high, used]: [u64; 4]) -> Philox {
        let counter = u128::from(high) << 64 | u128::from(low);
        let block = Philox::at(key, counter.wrapping_sub(1)).scramble();
        Philox { key, counter, block, used: used.min(4) as usize }
    }

    /// The stream that starts `blocks` blocks further on.
    pub fn skipping(&self, blocks: u128) -> Philox {
        Philox::at(self.key, self.counter.wrapping_add(blocks))
    }

    /// The next 32 bits.
    pub fn word(&mut self) -> u32 {
        if self.used == 4 {
            (self.block, self.used) = (self.scramble(), 0);
            self.counter = self.counter.wrapping_add(1);
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    /// The next two words, the low one first.
    pub fn long(&mut self) -> u64 {
        u64::from(self.word()) | u64::from(self.word()) << 32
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
