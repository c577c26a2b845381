//! Resizing and cropping of images.
