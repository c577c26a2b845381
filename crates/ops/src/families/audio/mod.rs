//! The front end of a speech model: WAV files, spectrograms and cepstral coefficients.

mod mfcc;
mod spectrogram;
mod wav;
