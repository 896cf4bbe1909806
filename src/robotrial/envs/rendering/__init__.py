"""Pictures of a MuJoCo simulation. OpenGL is first touched when a frame is asked for."""
