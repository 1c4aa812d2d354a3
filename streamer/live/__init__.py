"""`streamer live`: a source painted as it happens, for a page and other targets."""
