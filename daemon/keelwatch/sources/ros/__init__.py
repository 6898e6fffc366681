"""ROS 1 and ROS 2 recordings, read with no ROS installed: a file for each container."""
