"""A registry's daily work: registering, settling cases, correcting, erasing and looking up."""
