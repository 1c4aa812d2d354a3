"""Reading and writing files of video, sound and pictures."""
