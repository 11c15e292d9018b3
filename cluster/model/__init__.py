"""What a registry holds and answers, apart from how it is stored."""
