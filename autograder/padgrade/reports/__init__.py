"""What people read: feedback, the class report and exports."""
