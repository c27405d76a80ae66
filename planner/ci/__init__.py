"""`planner ci`: checks pull requests on GitHub, and promotes what is merged."""
