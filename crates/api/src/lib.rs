//! The kollect.dev resources, their schemas and their validation.
