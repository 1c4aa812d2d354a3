"""`streamer live`: a source stylized as it happens, for a page and other targets."""
