"""Running a study: planning, handing out jobs, and the work itself."""
