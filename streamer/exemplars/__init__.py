"""`--keyframe`: carrying exemplars, the frames that a user painted, through their shots."""
