"""An adapter that makes a gallery the iris ABIS of a MOSIP platform."""
