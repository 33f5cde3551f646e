"""What `leaktrace doctor` tries: small programs that hold known amounts, and a comparison with their traces."""
