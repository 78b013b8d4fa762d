"""The AI intensity (AIFE) measure: teacher, student, calibration and the firm-year index."""
