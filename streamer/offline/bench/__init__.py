"""`streamer bench`: the surveys' table of run times, measured on this machine."""
